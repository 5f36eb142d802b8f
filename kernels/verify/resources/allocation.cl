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
