// The textbook kernel that the CPU solver is measured against: one body a work item, every source in turn.

kernel void accelerate(global const float4 *bodies, global float4 *accelerations,
                       uint count, float softening_squared)
{
    float3 position = bodies[get_global_id(0)].xyz, sum = 0;
    for (uint j = 0; j < count; j++) {
        float3 d = bodies[j].xyz - position;
        float inverse = rsqrt(dot(d, d) + softening_squared);
        sum += d * (bodies[j].w * inverse * inverse * inverse);
    }
    accelerations[get_global_id(0)] = (float4)(sum, 0);
}
