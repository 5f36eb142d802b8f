// Moving data into and out of shared objects. One work item a byte or a pixel.

kernel void copy_bytes(global const uchar *source, global uchar *target)
{
    target[get_global_id(0)] = source[get_global_id(0)];
}

#ifdef __IMAGE_SUPPORT__
constant sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

// Reads one texture into a buffer and fills another from a buffer, so that neither direction can undo
// a fault of the other.
#define EXCHANGE(suffix, type) \
    kernel void exchange_##suffix(read_only image2d_t source, global type *seen, \
                                  global const type *given, write_only image2d_t target) \
    { \
        int2 at = (int2)(get_global_id(0), get_global_id(1)); \
        int i = at.y * get_global_size(0) + at.x; \
        seen[i] = read_image##suffix(source, exact, at); \
        write_image##suffix(target, at, given[i]); \
    }

EXCHANGE(f, float4)
EXCHANGE(i, int4)
EXCHANGE(ui, uint4)
#endif
