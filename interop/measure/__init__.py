"""Only what other releases of interop start by name: see bench/worker.py."""
