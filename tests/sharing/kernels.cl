kernel void add(global uint *values, uint amount)
{
    values[get_global_id(0)] += amount;
}

kernel void count_from(global uint *values, uint first)
{
    values[get_global_id(0)] = first + get_global_id(0);
}

kernel void copy_bytes(global const uchar *source, global uchar *target)
{
    target[get_global_id(0)] = source[get_global_id(0)];
}

kernel void halve_and_flip(read_only image2d_t source, write_only image2d_t target)
{
    const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int x = get_global_id(0), y = get_global_id(1);
    write_imagef(target, (int2)(x, get_image_height(target) - 1 - y), read_imagef(source, exact, (int2)(x, y)) / 2);
}
