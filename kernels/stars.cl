// Writes the stars that are drawn into the vertex buffer: first the chosen bodies, then the tracers.
// An evenly spaced sample goes to the camera. One work item a star.

#include "real.cl"

kernel void publish(global const real4 *restrict bodies, global const uint *restrict chosen,
                    global const float4 *restrict tracers, global float4 *restrict stars,
                    global float4 *restrict sample, uint sample_count, uint chosen_count, float tracer_scale)
{
    uint i = get_global_id(0);
    float3 position = i < chosen_count ? convert_float3(bodies[chosen[i]].xyz)
                                       : tracers[i - chosen_count].xyz * tracer_scale;
    stars[i] = (float4)(position, 1);
    uint spacing = get_global_size(0) / sample_count;
    if (i % spacing == 0 && i / spacing < sample_count)
        sample[i / spacing] = (float4)(position, 1);
}
