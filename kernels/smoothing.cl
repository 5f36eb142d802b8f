// Widens each star's patch as the stars around it thin out, so that tails are smooth and cores stay sharp.
//
// The stars are counted on a coarse map of SIDE² cells, centred on the picture.

#include "project.cl"

// Lengths are in thousandths of the picture's height.
#define WIDEST 56.0f
#define RESOLVED_STARS 6000.0f

// Returns the position in cells from the map's corner, and the depth. The first is negative off the map.
float3 on_density_map(float4 star, float16 matrix, int2 extent)
{
    float3 place = project(star, matrix, extent);
    place.xy += convert_float2(SIDE - extent) / 2;
    bool inside = place.z > 0 && place.x >= 3 && place.y >= 3 && place.x < SIDE - 3 && place.y < SIDE - 3;
    return (float3)(inside ? place.x : -1, place.yz);
}

// One work item for every `stride` stars.
kernel void tally(global const float4 *restrict stars, uint count, float16 matrix, int2 extent, global uint *counts,
                  uint stride)
{
    uint i = get_global_id(0) * stride;
    if (i >= count)
        return;
    float3 place = on_density_map(stars[i], matrix, extent);
    if (place.x >= 0)
        atomic_add(counts + (int)place.y * SIDE + (int)place.x, stride);
}

// One work item a cell, but for two at each edge. `spread` is the radius where a cell holds one star.
kernel void find_radii(global const uint *restrict counts, global float *restrict radii, float spread)
{
    int cell = (get_global_id(1) + 2) * SIDE + get_global_id(0) + 2;
    float around = 0;
#pragma unroll
    for (int dy = -2; dy <= 2; dy++)
#pragma unroll
        for (int dx = -2; dx <= 2; dx++)
            around += counts[cell + dy * SIDE + dx] * ((dx == 0 ? 6 : dx % 2 ? 4 : 1) * (dy == 0 ? 6 : dy % 2 ? 4 : 1) / 256.0f);
    radii[cell] = 1 / (around / spread + 1 / WIDEST);
}

// One work item a star. It also leaves the counts at zero for the next frame.
kernel void widen(global const float4 *restrict stars, uint count, float16 matrix, int2 extent,
                  global uint4 *restrict counts, global const float *restrict radii, global float4 *restrict styles,
                  float focus, float min_size)
{
    uint i = get_global_id(0);
    for (uint four = i; four < SIDE * SIDE / 4; four += get_global_size(0))
        counts[four] = 0;
    if (i >= count)
        return;
    float3 place = on_density_map(stars[i], matrix, extent);
    float size = 0;
    if (place.x >= 0) {
        int x = place.x - 0.5f, y = place.y - 0.5f;
        global const float *cell = radii + y * SIDE + x;
        float right = place.x - 0.5f - x;
        size = mix(mix(cell[0], cell[1], right), mix(cell[SIDE], cell[SIDE + 1], right), place.y - 0.5f - y);
        size *= max(place.z / focus, 1 / 3.0f);  // which undoes the perspective of star_patch.cl
    }
    // Patches of many sizes hide each other's shape, and a few stars stay apart, as a telescope resolves some.
    float rank = (i * 2654435769u >> 8) * 0x1p-24f, resolved = rank / min(RESOLVED_STARS / count, 0.055f);
    size = min(size * (0.6f + 0.8f * rank), resolved < 1 ? min_size * (1 + 2 * resolved) : INFINITY);
    styles[i].w = max(size, min_size);
}
