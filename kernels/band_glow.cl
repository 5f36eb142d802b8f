// Bloom and the tone curve on a CPU, as in shaders/blur.glsl and shaders/tone.glsl. One work item a row.

#include "bands.cl"
#include "taps.cl"

// Resamples one level of the bloom pyramid from its neighbour. Going down it replaces the target, and going up it adds.
kernel void spread(global const float4 *restrict source, int source_stride, global float4 *restrict target,
                   int stride, global const Taps *restrict across, global const Taps *restrict up, float gain,
                   int adds)
{
    Taps rows = up[get_global_id(0)];
    target += get_global_id(0) * stride;
    for (int x = 0; x < stride; x++)
        target[x] = filtered(source, source_stride, across + x, &rows) * gain + (adds ? target[x] : (float4)0);
}

floats larger(floats a, floats b)
{
    return a > b ? a : b;
}

floats to_display(floats light)
{
    return rough_exp2(rough_log2(light < 1 ? light : (floats)1) * (1 / 2.2f));
}

// Here both taps of an axis are at one place, so the first two pixels have half of the weight.
kernel void tone(global const float4 *restrict sharp, global const float4 *restrict bloom, int bloom_stride,
                 global int *restrict picture, int stride, global const Taps *restrict across,
                 global const Taps *restrict up, float2 shares)
{
    int y = get_global_id(0);
    global const float4 *low = bloom + up[y].at[0] * bloom_stride, *high = bloom + up[y].at[1] * bloom_stride;
    float of_low = 4 * shares.y * up[y].weights[0], of_high = 4 * shares.y * up[y].weights[1];
    for (int x = 0; x < stride; x += WIDTH) {
        float4 pixels[WIDTH];
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            global const Taps *taps = across + x + lane;
            pixels[lane] = sharp[y * stride + x + lane] * shares.x
                           + (low[taps->at[0]] * of_low + high[taps->at[0]] * of_high) * taps->weights[0]
                           + (low[taps->at[1]] * of_low + high[taps->at[1]] * of_high) * taps->weights[1];
        }
        Channels light = channels_of(pixels);
        floats peak = larger(larger(light.red, light.green), larger(light.blue, 1e-9f));
        floats stretched = rough_log2(1 + peak * 1.8f) * 0.29f * (peak + 0.03f) / (peak + 0.1f);
        floats level = stretched / sqrt(1 + stretched * stretched * 0.35f);
        floats ramp = larger((level - 0.7f) * (1 / 0.8f), 0);
        floats whiteness = ramp < 1 ? 0.5f * ramp * ramp * (3 - 2 * ramp) : (floats)0.5f;
        floats scale = (1 - whiteness) * level / peak, white = whiteness * level;
#define LANES(lane) lane, lane + 1, lane + 2, lane + 3
        floats pattern = (x + 0.5f + IN_FOURS(LANES)) * 0.7548777f + (y + 0.5f) * 0.5698403f;
        floats dither = (pattern - WIDE(convert_float)(WIDE(convert_int)(pattern)) - 0.5f) * (1 / 255.0f);
        ints rgba = to_rgba(to_display(light.red * scale + white + 0.0003f) + dither,
                            to_display(light.green * scale + white + 0.0004f) + dither,
                            to_display(light.blue * scale + white + 0.0011f) + dither);
        WIDE(vstore)(rgba, 0, picture + y * stride + x);
    }
}
