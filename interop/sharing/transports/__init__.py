"""The transports. Each is one way to make memory available to both OpenGL and OpenCL."""
