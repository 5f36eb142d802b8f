"""What is measured: a scene, or someone's program. Both follow contract.py."""
