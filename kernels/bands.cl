// Drawing on a CPU, where an atomic costs more than all the rest of a point.
//
// A work item owns a band of the picture's rows, and adds the points that reach it in their order. So pictures
// repeat exactly, however many bands there are. Light is a float4 a pixel, bottom row first. Rows are `stride`
// pixels apart, which is a multiple of WIDTH with room to spare, so that vectors need not stop at the picture's edge.

#define BLOCK 1024

#define PASTE(a, b) a##b
#define WITH_WIDTH(name, width) PASTE(name, width)
#define WIDE(name) WITH_WIDTH(name, WIDTH)
typedef WIDE(float) floats;
typedef WIDE(int) ints;

// Builds a vector from its quarters. `part` is a macro that gives the four values from a lane on.
#if WIDTH == 16
#define IN_FOURS(part) (floats)(part(0), part(4), part(8), part(12))
#else
#define IN_FOURS(part) (floats)(part(0), part(4))
#endif

// Returns the work item's first row and the one after its last, and clears its rows.
int2 begin_band(global float4 *light, int stride, int height)
{
    int2 band = (int2)(get_global_id(0), get_global_id(0) + 1) * height / (int)get_global_size(0);
    for (int pixel = band.x * stride; pixel < band.y * stride; pixel++)
        light[pixel] = 0;
    return band;
}

// Lists the points that reach the band, among BLOCK from `first`. `rows` is each point's span, as a band's is.
uint list_points(global const ushort2 *rows, uint first, uint count, int2 band, uint *list)
{
    uint listed = 0, end = min(first + BLOCK, count);
    for (uint i = first; i < end; i++) {
        list[listed] = i;
        listed += (rows[i].x < band.y) & (rows[i].y > band.x);
    }
    return listed;
}

// PoCL's own logarithms and powers, native or not, cost ten times as much as these, which err by 1e-4 or less.
floats rough_log2(floats x)
{
    ints bits = WIDE(as_int)(x);
    floats t = WIDE(as_float)((bits & 0x7fffff) | 0x3f800000) - 1;
    return WIDE(convert_float)((bits >> 23) - 127)
           + t * (1.44196f + t * (-0.70966f + t * (0.41759f + t * (-0.19627f + t * 0.04638f))));
}

// This holds for x up to 127.
floats rough_exp2(floats x)
{
    floats biased = x > -126 ? x + 127 : (floats)1;
    ints whole = WIDE(convert_int)(biased);
    floats t = biased - WIDE(convert_float)(whole);
    return WIDE(as_float)(whole << 23) * (1 + t * (0.693019f + t * (0.241405f + t * (0.052073f + t * 0.013494f))));
}

typedef struct {
    floats red, green, blue;
} Channels;

Channels channels_of(const float4 *pixels)
{
#define RED(lane) pixels[lane].x, pixels[lane + 1].x, pixels[lane + 2].x, pixels[lane + 3].x
#define GREEN(lane) pixels[lane].y, pixels[lane + 1].y, pixels[lane + 2].y, pixels[lane + 3].y
#define BLUE(lane) pixels[lane].z, pixels[lane + 1].z, pixels[lane + 2].z, pixels[lane + 3].z
    Channels channels = {IN_FOURS(RED), IN_FOURS(GREEN), IN_FOURS(BLUE)};
    return channels;
}

ints to_byte(floats value)
{
    floats level = value * 255 + 0.5f;
    return WIDE(convert_int)(level > 0 ? (level < 255 ? level : (floats)255) : (floats)0);
}

// Packs display values into pixels of RGBA8.
ints to_rgba(floats red, floats green, floats blue)
{
    return to_byte(red) | to_byte(green) << 8 | to_byte(blue) << 16 | (int)0xff000000;
}
