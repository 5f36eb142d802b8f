"""The frame loop, and the two things that drive it: a window and an offscreen run."""
