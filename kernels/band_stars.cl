// Adds each star's light to its patch on a CPU; bands.cl has the method.

#include "band_glow.cl"
#include "bands.cl"
#include "star_patch.cl"

// One work item a star.
kernel void find_rows(global ushort2 *restrict rows, int2 size, float16 matrix, uint count,
                      global const float4 *restrict stars, global const float4 *restrict styles, float focus,
                      float2 star_sizes)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    Patch patch = patch_of(stars[i], styles[i], matrix, size, focus, star_sizes);
    int bottom = max((int)(patch.y - patch.radius + 0.5f), 0);
    // One count of rows for each radius, whatever the place, so that the loop over them is predicted.
    rows[i] = patch.shows ? (ushort2)(bottom, bottom + (int)(2 * patch.radius) + 1) : (ushort2)0;
}

// Returns a bit for each of 32 stars from `first`, which is set if the star reaches the band.
uint stars_in_band(global const ushort2 *rows, uint first, uint count, int2 band)
{
    uint8 found = 0;
    for (uint eight = 0; eight < 32; eight += 8) {
        ushort16 spans = vload16(0, (global const ushort *)(rows + first + eight));
        uint8 bits = (uint8)(1, 2, 4, 8, 16, 32, 64, 128) << eight;
        found |= bits & as_uint8((convert_int8(spans.even) < band.y) & (convert_int8(spans.odd) > band.x));
    }
    uint4 half_found = found.lo | found.hi;
    uint mask = half_found.x | half_found.y | half_found.z | half_found.w;
    return count - first < 32 ? mask & ((1u << (count - first)) - 1) : mask;
}

typedef struct {
    float4 colour;
    float x, y, inverse_radius_squared;
    int left, right, bottom, top;
} Sprite;

void draw(global float4 *light, int stride, const Sprite *sprite)
{
#define COLOUR(lane) sprite->colour
#define MIDDLE(lane) (float4)(lane / 4 + 0.5f)
    floats colour = IN_FOURS(COLOUR);
    for (int x = sprite->left; x < sprite->right; x += WIDTH / 4) {
        floats dx = (x - sprite->x) + IN_FOURS(MIDDLE), along = 1 - dx * dx * sprite->inverse_radius_squared;
        for (int y = sprite->bottom; y < sprite->top; y++) {
            float dy = y + 0.5f - sprite->y;
            floats weight = larger(along - dy * dy * sprite->inverse_radius_squared, 0);
            global float *pixels = (global float *)(light + y * stride + x);
            WIDE(vstore)(WIDE(vload)(0, pixels) + colour * (weight * weight), 0, pixels);
        }
    }
}

// Sprites are made 32 stars at a time and then drawn, so that the long sums for one overlap those for the next.
kernel void splat(global float4 *restrict light, int stride, global const ushort2 *restrict rows, int2 size,
                  float16 matrix, uint count, global const float4 *restrict stars,
                  global const float4 *restrict styles, float focus, float2 star_sizes, float gain, float4 reddening)
{
    int2 band = begin_band(light, stride, size.y);
    for (uint first = 0; first < count; first += 32) {
        Sprite sprites[32];
        uint made = 0;
        for (uint left_over = stars_in_band(rows, first, count, band); left_over; left_over &= left_over - 1) {
            uint i = first + 31 - clz(left_over & -left_over);
            Patch patch = patch_of(stars[i], styles[i], matrix, size, focus, star_sizes);
            float inverse = 1 / (patch.radius * patch.radius);
#define REDDENING(lane) reddening
            float4 colour = styles[i] * rough_exp2(IN_FOURS(REDDENING) * (-stars[i].w * M_LOG2E_F)).s0123
                            * (gain * patch.nearness * patch.nearness * inverse * (3 / M_PI_F));
            int left = max((int)(patch.x - patch.radius + 0.5f), 0);
            Sprite sprite = {colour, patch.x, patch.y, inverse, left, min(left + (int)(2 * patch.radius) + 1, size.x),
                             max((int)rows[i].x, band.x), min((int)rows[i].y, band.y)};
            sprites[made++] = sprite;
        }
        for (uint next = 0; next < made; next++)
            draw(light, stride, sprites + next);
    }
}
