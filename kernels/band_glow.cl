// Bloom and the tone curve on a CPU, as in shaders/blur.glsl and shaders/tone.glsl. One work item a row.

#include "bands.cl"
#include "taps.cl"

#define INLINE __attribute__((always_inline))

// Rows are filtered a stretch at a time: first up, into a line of the source's pixels, and then across.
#define STRETCH 256
#define LINE (2 * STRETCH + 8)

// Fills the line with source pixels `first` to `last`, each summed over the first `count` of the rows' taps.
void filter_up(float4 *line, global const float4 *source, int stride, int first, int last, Taps rows, int count,
               float gain)
{
    for (int x = first; x <= last; x += 2) {
        float8 sum = 0;
#pragma unroll
        for (int tap = 0; tap < count; tap++)
            sum += vload8(0, (global const float *)(source + rows.at[tap] * stride + x)) * (rows.weights[tap] * gain);
        vstore8(sum, 0, (float *)(line + (x - first)));
    }
}

// Resamples one level of the bloom pyramid from its neighbour. Going down it replaces the target, and going up it adds.
kernel void spread(global const float4 *restrict source, int source_stride, global float4 *restrict target,
                   int stride, global const Taps *restrict across, global const Taps *restrict up, float gain,
                   int adds)
{
    target += get_global_id(0) * stride;
    for (int start = 0; start < stride; start += STRETCH) {
        float4 line[LINE];
        int end = min(start + STRETCH, stride), first = across[start].at[0];
        filter_up(line, source, source_stride, first, across[end - 1].at[3], up[get_global_id(0)], 4, gain);
        for (int x = start; x < end; x++) {
            global const int *at = across[x].at;
            global const float *weights = across[x].weights;
            float4 sum = line[at[0] - first] * weights[0] + line[at[1] - first] * weights[1]
                         + line[at[2] - first] * weights[2] + line[at[3] - first] * weights[3];
            target[x] = adds ? target[x] + sum : sum;
        }
    }
}

floats larger(floats a, floats b)
{
    return a > b ? a : b;
}

// This is the power 1 / 2.2, to a tenth of a level for any light as bright as the sky.
floats to_display(floats light)
{
    floats root = sqrt(light < 1 ? light : (floats)1);
    return 0.003681f + root * (1.273035f + root * (-0.91209f + root * (1.512102f + root * (-1.32947f + root * 0.453159f))));
}

INLINE Channels tone_mapped(Channels light)
{
    floats peak = larger(larger(light.red, light.green), larger(light.blue, 1e-9f));
    // The stretched light is `above` over `below`, which leaves the curve with one division.
    floats above = rough_log2(1 + peak * 1.8f) * 0.29f * (peak + 0.03f), below = peak + 0.1f;
    floats gain = above / (sqrt(below * below + above * above * 0.35f) * peak), level = gain * peak;
    floats ramp = larger((level - 0.7f) * (1 / 0.8f), 0);
    floats whiteness = ramp < 1 ? ramp * ramp * (1.5f - ramp) : (floats)0.5f;
    floats scale = gain - whiteness * gain, white = whiteness * level;
    Channels mapped = {light.red * scale + white, light.green * scale + white, light.blue * scale + white};
    return mapped;
}

INLINE ints to_pixels(Channels light, int x, int y)
{
#define LANES(lane) lane, lane + 1, lane + 2, lane + 3
    floats pattern = (x + 0.5f + IN_FOURS(LANES)) * 0.7548777f + (y + 0.5f) * 0.5698403f;
    floats dither = (pattern - WIDE(convert_float)(WIDE(convert_int)(pattern)) - 0.5f) * (1 / 255.0f);
    return to_rgba(to_display(light.red + 0.0003f) + dither, to_display(light.green + 0.0004f) + dither,
                   to_display(light.blue + 0.0011f) + dither);
}

// Here both taps of an axis are at one place, so the first two pixels have half of the weight.
kernel void tone(global const float4 *restrict sharp, global const float4 *restrict bloom, int bloom_stride,
                 global int *restrict picture, int stride, global const Taps *restrict across,
                 global const Taps *restrict up, float2 shares)
{
    int y = get_global_id(0);
    for (int start = 0; start < stride; start += STRETCH) {
        float4 line[LINE], pixels[STRETCH];
        int end = min(start + STRETCH, stride), first = across[start].at[0];
        filter_up(line, bloom, bloom_stride, first, across[end - 1].at[1], up[y], 2, 4 * shares.y);
        for (int x = start; x < end; x++)
            pixels[x - start] = sharp[y * stride + x] * shares.x + line[across[x].at[0] - first] * across[x].weights[0]
                                + line[across[x].at[1] - first] * across[x].weights[1];
        // One loop would be a chain too long for the core to overlap with the next.
        Channels mapped[STRETCH / WIDTH];
        for (int x = 0; x < end - start; x += WIDTH)
            mapped[x / WIDTH] = tone_mapped(channels_of(pixels + x));
        for (int x = 0; x < end - start; x += WIDTH)
            WIDE(vstore)(to_pixels(mapped[x / WIDTH], start + x, y), 0, picture + y * stride + start + x);
    }
}
