#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// Only a mask's low bits count.
kernel void shuffle_doubles(global const double4 *a, global const double4 *b, global const ulong4 *masks,
                            global double4 *results)
{
    size_t i = get_global_id(0);
    results[2 * i] = shuffle(a[i], masks[i]);
    results[2 * i + 1] = shuffle2(a[i], b[i], masks[i]);
}
