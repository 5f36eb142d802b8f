// Dust lanes: how much dust lies in front of each star, written into the star's fourth component.
//
// Dust is gathered on a map of `size` cells that covers the picture: one plane holds each
// cell's amount, and a second its amount times its depth. A star is dimmed by the dust of its cell if it lies behind
// the mean depth.
// Cells have a fixed size in the world, so lanes look the same in any size of picture, and need no sorting.

#define QUANTA 256.0f
#define AROUND 6     // cells
#define DARKEST 5.0f // optical depth
#define NEARER 0.4f // disc scale lengths

// Returns the position in cells from the map's corner, and the depth behind what the camera looks at.
float3 on_dust_map(float4 star, int2 size, float16 matrix, float2 cells, float focus)
{
    float4 clip = matrix.s0123 * star.x + matrix.s4567 * star.y + matrix.s89ab * star.z + matrix.scdef;
    float2 place = clip.xy / clip.w * cells + convert_float2(size / 2);
    bool inside = clip.w > 0 && place.x >= 1 && place.y >= 1 && place.x < size.x - 3 && place.y < size.y - 3;
    return (float3)(inside ? place.x : -1, place.y, clip.w - focus);
}

// One work item a grain.
kernel void gather(global const float4 *restrict stars, global const uint *restrict carriers, global int *totals,
                   uint count, int2 size, float16 matrix, float2 cells, float focus, float inverse_length)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float3 place = on_dust_map(stars[carriers[i]], size, matrix, cells, focus);
    if (place.x < 0)
        return;
    int x = place.x, y = place.y;
    float right = place.x - x, up = place.y - y, depth = clamp(place.z * inverse_length, -100.0f, 100.0f);
    for (int corner = 0; corner < 4; corner++) {
        int amount = QUANTA * (corner % 2 ? right : 1 - right) * (corner / 2 ? up : 1 - up) + 0.5f;
        global int *cell = totals + (y + corner / 2) * size.x + x + corner % 2;
        atomic_add(cell, amount);
        atomic_add(cell + size.x * size.y, (int)(amount * depth));
    }
}

float8 eight_cells(global const int *first)
{
    return convert_float8(vload8(0, first));
}

float8 blurred_row(global const int *first)
{
    return 0.5f * eight_cells(first) + 0.25f * (eight_cells(first - 1) + eight_cells(first + 1));
}

float8 blurred(global const int *first, int width)
{
    return blurred_row(first - width) / 4 + blurred_row(first) / 2 + blurred_row(first + width) / 4;
}

// One work item for eight cells of a row. Real gas is shocked into lanes where stars merely crowd, so what counts is
// mostly the excess over the surroundings.
kernel void smooth(global const int *restrict totals, global float16 *restrict map, int2 size, float opacity)
{
    int x = 8 * get_global_id(0), y = get_global_id(1), first = y * size.x + x;
    bool inside = x >= AROUND && y >= AROUND && x + 7 < size.x - AROUND && y < size.y - AROUND;
    float8 amount = inside ? blurred(totals + first, size.x) : (float8)0;
    float16 cells = 0;
    if (any(amount > 0)) {
        float8 moment = blurred(totals + size.x * size.y + first, size.x), around = 0;
        for (int dy = -AROUND; dy <= AROUND; dy += AROUND / 2)
            for (int dx = -AROUND; dx <= AROUND; dx += AROUND / 2)
                around += eight_cells(totals + first + dy * size.x + dx) * (1 / 25.0f);
        float8 column = max(amount - 0.8f * around, 0.0f) * (opacity / QUANTA);
        float8 depth = column * column / (0.4f + column + column * column / DARKEST);
        cells.even = depth;
        cells.odd = amount > 0 ? depth * moment / amount : (float8)0;
    }
    map[first / 8] = cells;
}

// One work item a star. It also leaves the totals at zero for the next frame.
kernel void shade(global float4 *restrict stars, global int4 *restrict totals, global const float2 *restrict map,
                  uint count, int2 size, float16 matrix, float2 cells, float focus, float inverse_length)
{
    uint i = get_global_id(0);
    for (uint four = i; four < size.x * size.y / 2; four += get_global_size(0))
        totals[four] = 0;
    if (i >= count)
        return;
    float3 place = on_dust_map(stars[i], size, matrix, cells, focus);
    float hidden = 0;
    if (place.x >= 0) {
        int x = place.x, y = place.y;
        global const float2 *cell = map + y * size.x + x;
        float right = place.x - x;
        float2 dust = mix(mix(cell[0], cell[1], right), mix(cell[size.x], cell[size.x + 1], right), place.y - y);
        // The dust is moved a little towards the eye, or it could never hide more than half of a disc. Thick dust
        // is moved further, since it is already opaque well before its middle, as in a disc seen edge-on.
        float behind = place.z * inverse_length - dust.y / max(dust.x, 1e-9f) + NEARER * (1 + 0.4f * dust.x * dust.x);
        hidden = dust.x * clamp(0.5f + behind * 1.5f, 0.0f, 1.0f);
    }
    stars[i].w = hidden;
}
