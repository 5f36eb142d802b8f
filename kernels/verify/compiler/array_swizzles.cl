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
