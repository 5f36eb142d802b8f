"""The frame loop, and what drives it: the command `run`, a live viewer and the Player."""
