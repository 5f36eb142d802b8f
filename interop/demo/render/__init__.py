"""The camera, and the renderers that scenes draw with."""
