// Kernels that use all of something that a device advertises. Each section is built alone.

#ifdef ALLOCATION
// Work items stride through the whole buffer. The pattern holds an index's high bits, so addresses
// that wrap at 4 GiB do not pass.
uint pattern(ulong index)
{
    return (uint)index * 2654435761u + (uint)(index >> 22) + 1;
}

kernel void fill(global uint *words, ulong count)
{
    for (ulong start = get_global_id(0) * RUN; start < count; start += get_global_size(0) * RUN)
        for (ulong i = start; i < start + RUN && i < count; i++)
            words[i] = pattern(i);
}

kernel void count_right(global const uint *words, ulong count, global ulong *right)
{
    for (ulong start = get_global_id(0) * RUN; start < count; start += get_global_size(0) * RUN) {
        uint matches = 0;
        for (ulong i = start; i < start + RUN && i < count; i++)
            matches += words[i] == pattern(i);
        right[get_global_id(0)] += matches;
    }
}
#endif

#ifdef LOCAL_MEMORY
// Each work item adds up words that another wrote.
kernel void fill_local(local uint *words, uint count, global uint *sums)
{
    for (uint i = get_local_id(0); i < count; i += GROUP)
        words[i] = i * i + get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (uint i = GROUP - 1 - get_local_id(0); i < count; i += GROUP)
        sum += words[i];
    sums[get_global_id(0)] = sum;
}
#endif

#ifdef GROUP_SIZE
kernel void reverse_groups(global uint *values)
{
    size_t first = get_group_id(0) * get_local_size(0);
    uint opposite = values[first + get_local_size(0) - 1 - get_local_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    values[get_global_id(0)] = opposite;
}
#endif

#ifdef MANY_GROUPS
kernel void sign_in(global uint *values)
{
    values[get_group_id(0)] += get_group_id(0) + get_num_groups(0);
}
#endif

#ifdef FAILED_ALLOCATION
kernel void touch(global uint *words)
{
    words[0] = 1;
}
#endif

#ifdef OVERLAP
// One chain of dependent arithmetic, as long as asked.
kernel void spin(global uint *result, uint turns)
{
    uint value = turns;
    for (uint turn = 0; turn < turns; turn++)
        value = (value ^ value >> 7) * 2654435761u + 1;
    *result = value;
}
#endif
