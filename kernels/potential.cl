// The potential at each body from the bodies after it, in float64: each pair once.
//
// `columns` holds all x, all y, all z and all masses, each padded with zeros to `stride`, a multiple
// of 4. A work item takes one body, and 4 sources at a time: SIMD on a CPU, a broadcast on a GPU.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void potential(global const double *restrict columns, global double *restrict potentials,
                      uint stride, double softening_squared)
{
    uint body = get_global_id(0);
    global const double *x = columns, *y = x + stride, *z = y + stride, *mass = z + stride;
    double4 sum = 0;
    for (uint quad = body / 4; quad < stride / 4; quad++) {
        double4 dx = vload4(quad, x) - x[body], dy = vload4(quad, y) - y[body];
        double4 dz = vload4(quad, z) - z[body];
        double4 q = dx * dx + dy * dy + dz * dz + softening_squared;
        long4 counts = (quad * 4 + (long4)(0, 1, 2, 3) > (long)body) & (q > 0);
        sum += select((double4)0, vload4(quad, mass) * rsqrt(q), counts);
    }
    potentials[body] = -(sum.x + sum.y + sum.z + sum.w);
}
