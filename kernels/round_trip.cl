// The trial of a transport. Each result depends on what GL wrote and on where it stands, so memory
// that is stale, shifted, flipped or swizzled cannot pass. One work item a value.

kernel void scramble(global uint *values)
{
    uint i = get_global_id(0);
    values[i] = values[i] * 3 + i;
}

#ifdef __IMAGE_SUPPORT__
constant sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

kernel void mirror(read_only image2d_t source, write_only image2d_t target)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(target, at, read_imagef(source, exact, get_image_dim(source) - 1 - at).yzwx);
}
#endif
