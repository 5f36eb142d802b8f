"""The scene worker, under the name that it had in 1.0.0.

A profile's `python` may name any release, so this name is how one release starts another's worker.
"""

from interop.gate.targets.scene.worker import main

if __name__ == "__main__":
    main()
