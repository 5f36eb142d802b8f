"""FPS of scenes drawn offscreen, through the product's own command; the median of three fresh processes.

    python benchmarks/scenes.py particles:particles=131072 particles:particles=1048576 -- --frames 600

What follows `--` goes on to `interop run`.
"""

import json
import statistics
import subprocess
import sys


def outcome(scene, options):
    command = [sys.executable, "-m", "interop", "run", scene, "--display", "virtual", "--frames", "300"]
    done = subprocess.run([*command, *options, "--json", "--quiet"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def scenes_and_options():
    arguments = [*sys.argv[1:], "--"]
    return arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 : -1]


def main():
    scenes, options = scenes_and_options()
    print("| Scene | Size | Transport | FPS | ms a frame |")
    for scene in scenes:
        runs = [outcome(scene, options) for _ in range(3)]
        median, size = statistics.median(run["fps"] for run in runs), "{}×{}".format(*runs[0]["size"])
        print(
            f"| {scene} | {size} | {runs[0]['transport']} | {median:.1f} | {1000 / median:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
