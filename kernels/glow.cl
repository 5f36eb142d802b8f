// Bloom and the tone curve on a GPU, as in shaders/blur.glsl and shaders/tone.glsl. One work item a pixel.

#include "taps.cl"

float4 filtered(global const float4 *source, int stride, global const Taps *columns, const Taps *rows)
{
    float4 sum = 0;
#pragma unroll
    for (int column = 0; column < 4; column++) {
        global const float4 *from = source + columns->at[column];
        sum += columns->weights[column]
               * (from[rows->at[0] * stride] * rows->weights[0] + from[rows->at[1] * stride] * rows->weights[1]
                  + from[rows->at[2] * stride] * rows->weights[2] + from[rows->at[3] * stride] * rows->weights[3]);
    }
    return sum;
}

// Resamples one level of the bloom pyramid from its neighbour. Going down it replaces the target, and going up it adds.
kernel void spread(global const float4 *restrict source, int source_stride, global float4 *restrict target,
                   int stride, global const Taps *restrict across, global const Taps *restrict up, float gain,
                   int adds)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= stride)
        return;
    Taps rows = up[y];
    target += y * stride + x;
    *target = filtered(source, source_stride, across + x, &rows) * gain + (adds ? *target : (float4)0);
}

kernel void tone(global const float4 *restrict sharp, global const float4 *restrict bloom, int bloom_stride,
                 global uchar4 *restrict picture, int stride, global const Taps *restrict across,
                 global const Taps *restrict up, float2 shares)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= stride)
        return;
    Taps rows = up[y];
    float3 light = (sharp[y * stride + x] * shares.x + filtered(bloom, bloom_stride, across + x, &rows) * shares.y).xyz;
    float peak = max(max(light.x, light.y), max(light.z, 1e-9f));
    float stretched = native_log2(1 + peak * 1.8f) * 0.29f * (peak + 0.03f) / (peak + 0.1f);
    float level = stretched * rsqrt(1 + stretched * stretched * 0.35f);
    float3 hue = mix(light / peak, 1.0f, 0.5f * smoothstep(0.7f, 1.5f, level));
    float3 display = native_powr(min(hue * level + (float3)(0.0003f, 0.0004f, 0.0011f), 1.0f), (float3)(1 / 2.2f));
    float pattern = (x + 0.5f) * 0.7548777f + (y + 0.5f) * 0.5698403f, dither = pattern - floor(pattern) - 0.5f;
    picture[y * stride + x] = (uchar4)(convert_uchar3_sat(display * 255 + dither + 0.5f), 255);
}
