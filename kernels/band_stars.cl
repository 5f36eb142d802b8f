// Adds each star's light to its patch on a CPU; bands.cl has the method.

#include "band_glow.cl"
#include "bands.cl"
#include "star_patch.cl"

// One work item a star.
kernel void find_rows(global ushort2 *restrict rows, int2 size, float16 matrix, uint count,
                      global const float4 *restrict stars, global const float4 *restrict styles, float focus)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    Patch patch = patch_of(stars[i], styles[i], matrix, size, focus);
    int bottom = max((int)(patch.y - patch.radius + 0.5f), 0);
    // One count of rows for each radius, whatever the place, so that the loop over them is predicted.
    rows[i] = patch.shows ? (ushort2)(bottom, bottom + (int)(2 * patch.radius) + 1) : (ushort2)0;
}

kernel void splat(global float4 *restrict light, int stride, global const ushort2 *restrict rows, int2 size,
                  float16 matrix, uint count, global const float4 *restrict stars,
                  global const float4 *restrict styles, float focus, float gain, float4 reddening)
{
    int2 band = begin_band(light, stride, size.y);
    for (uint first = 0; first < count; first += BLOCK) {
        uint list[BLOCK], listed = list_points(rows, first, count, band, list);
        for (uint entry = 0; entry < listed; entry++) {
            uint i = list[entry];
            Patch patch = patch_of(stars[i], styles[i], matrix, size, focus);
            float inverse = 1 / (patch.radius * patch.radius);
#define STYLE(lane) styles[i]
#define REDDENING(lane) reddening
#define MIDDLE(lane) (float4)(lane / 4 + 0.5f)
            floats colour = IN_FOURS(STYLE) * rough_exp2(IN_FOURS(REDDENING) * (-stars[i].w * M_LOG2E_F))
                            * (gain * patch.nearness * patch.nearness * inverse * (3 / M_PI_F));
            int left = max((int)(patch.x - patch.radius + 0.5f), 0);
            int right = min(left + (int)(2 * patch.radius) + 1, size.x), top = min((int)rows[i].y, band.y);
            for (int y = max((int)rows[i].x, band.x); y < top; y++)
                for (int x = left; x < right; x += WIDTH / 4) {
                    floats dx = (x - patch.x) + IN_FOURS(MIDDLE);
                    float dy = y + 0.5f - patch.y;
                    floats weight = 1 - (dx * dx + dy * dy) * inverse;
                    weight = weight > 0 ? weight * weight : (floats)0;
                    global float *pixels = (global float *)(light + y * stride + x);
                    WIDE(vstore)(WIDE(vload)(0, pixels) + colour * weight, 0, pixels);
                }
        }
    }
}
