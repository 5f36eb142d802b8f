"""Getting a GL context, and the GL calls that moderngl lacks."""
