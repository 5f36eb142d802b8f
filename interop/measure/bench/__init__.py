"""Measuring FPS. `worker`, `laps`, `experiments` and `environment` run in the child; the rest loads no driver."""
