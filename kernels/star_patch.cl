// The small round patch that a star's light falls on, as in shaders/stars.glsl.
// A layer draws the stars whose size is above the first of its `star_sizes`, and at most the second.

#include "project.cl"

typedef struct {
    float x, y, radius, nearness;
    bool shows;
} Patch;

Patch patch_of(float4 star, float4 style, float16 matrix, int2 size, float focus, float2 star_sizes)
{
    float3 place = project(star, matrix, size);
    float nearness = min(focus / place.z, 3.0f);
    float radius = clamp(style.w * nearness * min(size.x, size.y) / 1000, 1.4f, 30.0f);
    bool shows = style.w > star_sizes.x && style.w <= star_sizes.y && place.z > 0 &&
                 place.x > -30 && place.y > -30 && place.x < size.x + 30 && place.y < size.y + 30;
    Patch patch = {place.x, place.y, radius, nearness, shows};
    return patch;
}
