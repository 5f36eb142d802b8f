// Adds each star's light to a small round patch, as shaders/stars.glsl does. One work item a star.

#include "splat.cl"

kernel void splat(global uint *totals, int2 size, float16 matrix, uint count, global const float4 *restrict stars,
                  global const float4 *restrict styles, float focus, float quanta, float4 reddening)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float4 star = stars[i], style = styles[i];
    float3 place = project(star, matrix, size);
    if (!(place.z > 0 && place.x > -30 && place.y > -30 && place.x < size.x + 30 && place.y < size.y + 30))
        return;
    float nearness = min(focus / place.z, 3.0f);
    float radius = clamp(style.w * nearness * min(size.x, size.y) / 1000, 1.4f, 30.0f);
    float inverse = 1 / (radius * radius);
    float4 light = style * (quanta * nearness * nearness * inverse * (3 / M_PI_F));
    if (star.w > 0)
        light *= native_exp(-star.w * reddening);

    // Rounding at a level of its own keeps a faint star's light from being lost.
    float rounding = (i * 2654435769u >> 8) * 0x1p-24f;
    int left = max((int)(place.x - radius + 0.5f), 0), right = min((int)(place.x + radius + 0.5f), size.x);
    int top = min((int)(place.y + radius + 0.5f), size.y);
    for (int y = max((int)(place.y - radius + 0.5f), 0); y < top; y++)
        for (int x = left; x < right; x++) {
            float dx = x + 0.5f - place.x, dy = y + 0.5f - place.y, weight = 1 - (dx * dx + dy * dy) * inverse;
            if (weight <= 0)
                continue;
            global uint *pixel = totals + 3 * (y * size.x + x);
            add(pixel, light.x * (weight * weight) + rounding);
            add(pixel + 1, light.y * (weight * weight) + rounding);
            add(pixel + 2, light.z * (weight * weight) + rounding);
        }
}
