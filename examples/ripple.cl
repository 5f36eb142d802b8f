// A travelling wave that dies away to the right. One work item a point.

kernel void ripple(global float2 *points, float seconds)
{
    float along = (float)get_global_id(0) / get_global_size(0);
    points[get_global_id(0)] = (float2)(2 * along - 1, 0.8f * (1 - along) * sin(40 * along - 6 * seconds));
}
