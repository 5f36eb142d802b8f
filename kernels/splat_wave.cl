// Shares each of SimpleGL's points among the four pixels around it, and between the two nearest of three
// heights: trough, slope and crest.
//
// A work item takes RUN neighbouring points. On a fine mesh several in a row fall among the same four pixels,
// and are added up in registers first, which saves most of the atomics.

#include "project.cl"
#include "splat.cl"

void add_four(global uint *totals, int2 size, int2 corner, float4 amounts)
{
    bool left = corner.x >= 0, right = corner.x + 1 < size.x, low = corner.y >= 0, high = corner.y + 1 < size.y;
    int first = 3 * (corner.y * size.x + corner.x);
    add(totals + first, left & low ? amounts.x + 0.5f : 0);
    add(totals + first + 3, right & low ? amounts.y + 0.5f : 0);
    add(totals + first + 3 * size.x, left & high ? amounts.z + 0.5f : 0);
    add(totals + first + 3 * size.x + 3, right & high ? amounts.w + 0.5f : 0);
}

kernel void splat(global uint *totals, int2 size, float16 matrix, uint count, global const float4 *restrict points,
                  float quanta)
{
    int2 corner = 0;
    float4 troughs = 0, slopes = 0, crests = 0;
    uint first = get_global_id(0) * RUN, end = min(first + RUN, count);
    for (uint i = first; i <= end; i++) {
        float4 point = points[min(i, count - 1)];
        float3 place = project(point, matrix, size) + (float3)(0.5f, 0.5f, 0);
        bool shows = i < end && place.z > 0 && place.x > 0 && place.y > 0 && place.x < size.x + 1 && place.y < size.y + 1;
        int2 own = shows ? (int2)((int)place.x - 1, (int)place.y - 1) : corner;
        if (i == end || own.x != corner.x || own.y != corner.y) {
            add_four(totals, size, corner, troughs);
            add_four(totals + 1, size, corner, slopes);
            add_four(totals + 2, size, corner, crests);
            troughs = slopes = crests = 0;
            corner = own;
        }
        if (shows) {
            float right = place.x - (own.x + 1), up = place.y - (own.y + 1), height = 2 * point.y;
            float4 shares = quanta * (float4)(1 - right, right, 1 - right, right) * (float4)(1 - up, 1 - up, up, up);
            troughs += shares * max(-height, 0.0f);
            slopes += shares * (1 - fabs(height));
            crests += shares * max(height, 0.0f);
        }
    }
}

// The wave as a sheet of coloured gauze: it is denser and paler where it is seen edge on. One work item a pixel.
// `tints` has those of trough, slope and crest, and then the background.
kernel void colour(global const float4 *restrict layers, global uchar4 *restrict picture, uint pixels, float16 tints)
{
    uint i = get_global_id(0);
    if (i >= pixels)
        return;
    float4 layer = layers[i];
    float total = layer.x + layer.y + layer.z;
    float3 tint = (tints.s012 * layer.x + tints.s456 * layer.y + tints.s89a * layer.z) / max(total, 1e-9f);
    float3 color = mix(mix(tint, 1.0f, total / (total + 40)), tints.scde, native_exp(-1.1f * total));
    picture[i] = (uchar4)(convert_uchar3_sat(color * 255 + 0.5f), 255);
}
