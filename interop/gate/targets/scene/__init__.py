"""A scene as a target. target.py and process.py run in the parent, and worker.py and what it imports in the child."""
