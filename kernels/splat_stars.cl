// Adds each star's light to its patch, with atomics. One work item a star.

#include "glow.cl"
#include "splat.cl"
#include "star_patch.cl"

kernel void splat(global uint *totals, int2 size, float16 matrix, uint count, global const float4 *restrict stars,
                  global const float4 *restrict styles, float focus, float quanta, float4 reddening)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float4 star = stars[i], style = styles[i];
    Patch patch = patch_of(star, style, matrix, size, focus);
    if (!patch.shows)
        return;
    float radius = patch.radius, inverse = 1 / (radius * radius);
    float4 light = style * (quanta * patch.nearness * patch.nearness * inverse * (3 / M_PI_F));
    if (star.w > 0)
        light *= native_exp(-star.w * reddening);

    // Rounding at a level of its own keeps a faint star's light from being lost.
    float rounding = (i * 2654435769u >> 8) * 0x1p-24f;
    int left = max((int)(patch.x - radius + 0.5f), 0), right = min((int)(patch.x + radius + 0.5f), size.x);
    int top = min((int)(patch.y + radius + 0.5f), size.y);
    for (int y = max((int)(patch.y - radius + 0.5f), 0); y < top; y++)
        for (int x = left; x < right; x++) {
            float dx = x + 0.5f - patch.x, dy = y + 0.5f - patch.y, weight = 1 - (dx * dx + dy * dy) * inverse;
            if (weight <= 0)
                continue;
            global uint *pixel = totals + 3 * (y * size.x + x);
            add(pixel, light.x * (weight * weight) + rounding);
            add(pixel + 1, light.y * (weight * weight) + rounding);
            add(pixel + 2, light.z * (weight * weight) + rounding);
        }
}
