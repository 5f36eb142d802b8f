// Sobol's sequence in Gray-code order (Antonov and Saleev), one dimension a row of groups. A work item works out
// its first point from scratch, and each of the next RUN - 1 from the one before.
kernel void sobol(global const uint *directions, global uint *points, global float *fractions)
{
    local uint own[32];
    uint dimension = get_global_id(1), first = get_global_id(0) * RUN;
    for (uint bit = get_local_id(0); bit < 32; bit += GROUP)
        own[bit] = directions[32 * dimension + bit];
    barrier(CLK_LOCAL_MEM_FENCE);

    uint point = 0;
    for (uint gray = first ^ first >> 1, bit = 0; gray; gray >>= 1, bit++)
        point ^= -(gray & 1) & own[bit];
    for (uint n = first; n < first + RUN; n++) {
        size_t place = dimension * get_global_size(0) * RUN + n;
        points[place] = point;
        fractions[place] = (point >> 8) * 0x1p-24f;
        point ^= own[31 - clz(~n & (n + 1))];  // the lowest bit of n that is 0
    }
}
