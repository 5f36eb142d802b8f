"""A scene as a workload. `workload`, `pinned` and `messages` run in the parent, and the rest in the worker."""
