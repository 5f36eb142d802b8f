"""Files of bodies: one module a format."""
