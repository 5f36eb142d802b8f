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
