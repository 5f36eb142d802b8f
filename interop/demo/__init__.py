"""The demo: scenes, the gravity that moves them, their renderers, and the frame loop that runs them."""
