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
