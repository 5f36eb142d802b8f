"""The bridge between GL and OpenCL, and one module for each way of getting memory across."""
