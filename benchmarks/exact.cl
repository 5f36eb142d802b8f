// Accelerations in float64. A work item sums one of get_global_size(0) interleaved shares of the pull on one target.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void exact(global const double4 *bodies, global const uint *targets, global double4 *shares, uint count,
                  double softening_squared)
{
    double3 position = bodies[targets[get_global_id(1)]].xyz, sum = 0;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {
        double3 d = bodies[i].xyz - position;
        double square = dot(d, d) + softening_squared;
        sum += d * (bodies[i].w / (square * sqrt(square)));
    }
    shares[get_global_id(1) * get_global_size(0) + get_global_id(0)] = (double4)(sum, 0);
}
