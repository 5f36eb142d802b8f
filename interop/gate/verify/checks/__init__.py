"""The checks of `interop verify`, one module a group."""
