// Constructs that real OpenCL compilers have got wrong. Each section is built alone; one work item a value.

#ifdef VLOAD3
// A 3-vector takes the room of four in memory, but vload3 and vstore3 step by three.
kernel void rotate_triples(global const float *floats, global float *float_results,
                           global const uchar *bytes, global uchar *byte_results)
{
    size_t i = get_global_id(0);
    vstore3(vload3(i, floats).yzx, i, float_results);
    vstore3(vload3(i, bytes).zxy, i, byte_results);
}
#endif

#ifdef VECTOR_SELECT
// On vectors, both choose by each component's top bit, and a true comparison is -1. On scalars, by not-zero.
kernel void choose(global const int4 *a, global const int4 *b, global const int4 *mask, global int4 *results)
{
    size_t i = get_global_id(0);
    results[5 * i] = mask[i] ? a[i] : b[i];
    results[5 * i + 1] = select(b[i], a[i], mask[i]);
    results[5 * i + 2] = a[i] < b[i];
    results[5 * i + 3] = select(b[i].x, a[i].x, mask[i].x);
    results[5 * i + 4] = bitselect(b[i], a[i], mask[i]);
}
#endif

#ifdef CONVERSIONS
kernel void convert(global const float4 *values, global int4 *results)
{
    size_t i = get_global_id(0);
    float4 value = values[i];
    results[8 * i] = convert_int4(value);
    results[8 * i + 1] = convert_int4_rte(value);
    results[8 * i + 2] = convert_int4_rtp(value);
    results[8 * i + 3] = convert_int4_rtn(value);
    results[8 * i + 4] = convert_int4(convert_uchar4_sat(value));
    results[8 * i + 5] = convert_int4(convert_char4_sat(convert_int4(value)));
    results[8 * i + 6] = convert_int4(convert_uchar4(convert_uint4(abs(convert_int4(value)))));
    results[8 * i + 7] = as_int4(convert_float4(convert_short4(value)));
}
#endif

#ifdef ARRAY_SWIZZLES
kernel void swizzle(global int4 *values, global const uint *choices)
{
    size_t i = get_global_id(0);
    int4 own[3] = {values[3 * i], values[3 * i + 1], values[3 * i + 2]};
    own[choices[i]].wy = own[(choices[i] + 1) % 3].xz;
    own[2].even += own[0].hi;
    values[3 * i].s3210 = own[0];
    values[3 * i + 1].xz = own[1].odd;
    values[3 * i + 2] = own[2].zzyx;
}
#endif

#ifdef DOUBLE_SHUFFLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// Only a mask's low bits count.
kernel void shuffle_doubles(global const double4 *a, global const double4 *b, global const ulong4 *masks,
                            global double4 *results)
{
    size_t i = get_global_id(0);
    results[2 * i] = shuffle(a[i], masks[i]);
    results[2 * i + 1] = shuffle2(a[i], b[i], masks[i]);
}
#endif

#ifdef BYTE_STORES
// Work items store into one word at once, and leave the bytes between them alone.
kernel void store_narrow(global uchar *bytes, global ushort *shorts)
{
    local uchar shared_bytes[GROUP];
    size_t i = get_global_id(0);
    shared_bytes[get_local_id(0)] = (uchar)(i * 7);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i % 3) {
        bytes[i] = shared_bytes[get_local_id(0) ^ 1];
        shorts[i] = (ushort)(i * 11);
    }
}
#endif

#ifdef BARRIERS
// Barriers in a loop whose length differs by group, under a condition, and over global memory.
kernel void pass_around(global uint *values, global uint *scratch)
{
    local uint ring[GROUP];
    uint lane = get_local_id(0), group = get_group_id(0), value = values[get_global_id(0)];
    for (uint turn = 0; turn <= group % 5; turn++) {
        ring[lane] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = value * 3 + ring[(lane + 1) % GROUP];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (group % 2) {
        scratch[get_global_id(0)] = value;
        barrier(CLK_GLOBAL_MEM_FENCE);
        value = scratch[group * GROUP + GROUP - 1 - lane];
    }
    values[get_global_id(0)] = value;
}
#endif

#ifdef ATOMICS
kernel void contend(global const uint *values, global uint *totals, global uint *tickets)
{
    local uint group_total;
    uint value = values[get_global_id(0)];
    if (get_local_id(0) == 0)
        group_total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&group_total, value);
    atomic_max(totals + 1, value);
    atomic_min(totals + 2, value);
    atomic_xor(totals + 3, value);
    tickets[get_global_id(0)] = atomic_inc(totals + 4);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint seen = totals[0], before;
        while ((before = atomic_cmpxchg(totals, seen, seen + group_total)) != seen)
            seen = before;
    }
}
#endif

#ifdef NO_ARGUMENTS
kernel void nothing(void)
{
}

kernel void afterwards(global uint *values)
{
    values[get_global_id(0)] = get_global_id(0) + 1;
}
#endif
