// A 3-vector takes the room of four in memory, but vload3 and vstore3 step by three.
kernel void rotate_triples(global const float *floats, global float *float_results,
                           global const uchar *bytes, global uchar *byte_results)
{
    size_t i = get_global_id(0);
    vstore3(vload3(i, floats).yzx, i, float_results);
    vstore3(vload3(i, bytes).zxy, i, byte_results);
}
