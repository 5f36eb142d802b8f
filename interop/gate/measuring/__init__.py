"""Measuring FPS. `worker`, `laps`, `experiments`, `soaking` and `environment` run in the child."""
