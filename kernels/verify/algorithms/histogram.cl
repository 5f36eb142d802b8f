// Each group counts a strided share of the bytes in local memory, then adds its bins to the total.
kernel void histogram(global const uchar *bytes, uint count, global uint *bins)
{
    local uint own[256];
    for (uint bin = get_local_id(0); bin < 256; bin += GROUP)
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        atomic_inc(own + bytes[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < 256; bin += GROUP)
        atomic_add(bins + bin, own[bin]);
}
