"""OpenCL devices, building programs, and the calls that the stock pyopencl lacks."""
