// Writes the stars that are drawn into the vertex buffer: first the chosen bodies, then the tracers and the gas.
// An evenly spaced sample of the first `star_count` goes to the camera. One work item a star.

#include "real.cl"

float3 place_of(uint star, global const real4 *bodies, global const uint *chosen, global const float4 *tracers,
                uint chosen_count, float tracer_scale)
{
    return star < chosen_count ? convert_float3(bodies[chosen[star]].xyz) : tracers[star - chosen_count].xyz * tracer_scale;
}

kernel void publish(global const real4 *restrict bodies, global const uint *restrict chosen,
                    global const float4 *restrict tracers, global float4 *restrict stars,
                    global float4 *restrict sample, uint sample_count, uint chosen_count, uint star_count,
                    uint count, float tracer_scale)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    stars[i] = (float4)(place_of(i, bodies, chosen, tracers, chosen_count, tracer_scale), 0);
    if (i < sample_count)
        sample[i] = (float4)(place_of((ulong)i * star_count / sample_count, bodies, chosen, tracers, chosen_count, tracer_scale), 0);
}
