"""Gravity on the device: solvers, the integrator, and the systems that they start from."""
