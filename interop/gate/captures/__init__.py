"""Launches of a program's OpenCL kernels: captured by the probe, replayed under any driver, and compared."""
