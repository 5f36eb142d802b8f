// Adds each star's light to its patch, with atomics.
//
// Each work item projects one star. Teams of items then draw the work group's stars one by one, with an item for each
// channel of each pixel in a row, since a GPU joins atomics on neighbouring words into one transaction.

#include "glow.cl"
#include "splat.cl"
#include "star_patch.cl"

#define GROUP 128  // as in splat.py
#define RUN 8
#define TEAM 16
#define COLUMNS (TEAM / 3)
#define PRIME 2654435761u

typedef struct {
    float x, y, inverse_radius_squared, rounding;
    float light[3];
    ushort left, right, bottom, top;  // in pixels. All are 0 for a star that does not show
    uint is_wide;
} Sprite;

void draw(global uint *totals, int width, local const Sprite *shared, int column, int channel)
{
    Sprite sprite = *shared;
    float light = shared->light[channel];
    for (int x = sprite.left + column; x < sprite.right; x += COLUMNS) {
        #pragma unroll 1
        for (int y = sprite.bottom; y < sprite.top; y++) {
            float dx = x + 0.5f - sprite.x, dy = y + 0.5f - sprite.y;
            float weight = max(1 - (dx * dx + dy * dy) * sprite.inverse_radius_squared, 0.0f);
            add(totals + 3 * (y * width + x) + channel, light * (weight * weight) + sprite.rounding);
        }
    }
}

// Stars larger than `narrow_size` go to the wide layer.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void splat(global uint *totals, int2 size, float16 matrix, uint count, global const float4 *restrict stars,
           global const float4 *restrict styles, float focus, float4 reddening, float quanta,
           global uint *wide_totals, int2 wide_size, float wide_quanta, float narrow_size)
{
    local Sprite sprites[GROUP];
    // Stars that are stored together often lie together. So a work group takes short runs from all over, or one would
    // get all the wide stars, and work groups that run together take distant runs, or they would queue for one pixel.
    uint groups = get_num_groups(0), block = (ulong)get_group_id(0) * PRIME % groups, lane = get_local_id(0);
    uint i = (lane / RUN * groups + block) * RUN + lane % RUN;
    float4 star = stars[min(i, count - 1)], style = styles[min(i, count - 1)];
    bool is_wide = style.w > narrow_size;
    int2 own_size = is_wide ? wide_size : size;
    Patch patch = patch_of(star, style, matrix, own_size, focus, (float2)(0, INFINITY));
    float radius = patch.radius, inverse = 1 / (radius * radius);
    float4 light = style * ((is_wide ? wide_quanta : quanta) * patch.nearness * patch.nearness * inverse * (3 / M_PI_F));
    if (star.w > 0)
        light *= native_exp(-star.w * reddening);
    // Rounding at a level of its own keeps a faint star's light from being lost.
    float rounding = (i * 2654435769u >> 8) * 0x1p-24f;
    Sprite sprite = {patch.x, patch.y, inverse, rounding, {light.x, light.y, light.z}};
    if (i < count && patch.shows) {
        sprite.left = max((int)(patch.x - radius + 0.5f), 0);
        sprite.right = clamp((int)(patch.x + radius + 0.5f), 0, own_size.x);
        sprite.bottom = max((int)(patch.y - radius + 0.5f), 0);
        sprite.top = clamp((int)(patch.y + radius + 0.5f), 0, own_size.y);
    }
    sprite.is_wide = is_wide;
    sprites[lane] = sprite;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint member = lane % TEAM;
    if (member < 3 * COLUMNS)
        for (uint next = lane / TEAM; next < GROUP; next += GROUP / TEAM) {
            is_wide = sprites[next].is_wide;
            draw(is_wide ? wide_totals : totals, is_wide ? wide_size.x : size.x, sprites + next, member / 3, member % 3);
        }
}
