// A rose curve that turns. One work item a point.

kernel void petals(global float2 *points, float seconds)
{
    float angle = get_global_id(0) * (14 * M_PI_F) / get_global_size(0);
    float radius = 0.6f * cos(angle * 4 / 7) + 0.3f * sin(angle * 3 + seconds * 2);
    points[get_global_id(0)] = radius * (float2)(cos(angle + seconds) * 9 / 16, sin(angle + seconds));
}
