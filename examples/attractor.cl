// Thomas's cyclically symmetric flow, by the midpoint rule. One work item a point.

float3 velocity(float3 position, float drag)
{
    return sin(position.yzx) - drag * position;
}

kernel void flow(global float4 *points, float drag, float dt)
{
    float3 position = points[get_global_id(0)].xyz;
    position += velocity(position + velocity(position, drag) * (dt / 2), drag) * dt;
    points[get_global_id(0)] = (float4)(position, 1);
}
