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
