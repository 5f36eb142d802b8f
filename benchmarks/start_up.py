"""Seconds from the command to its end, with warm caches: the median of five.

    python benchmarks/start_up.py simplegl nbody -- --display hidden

A scene draws one frame and exits. What follows `--` goes on to `interop run`.
"""

import statistics
import subprocess
import sys
import time

from scenes import scenes_and_options


def seconds(arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "interop", *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


scenes, options = scenes_and_options()
for arguments in (["--help"], *(["run", scene, "--frames", "1", "--quiet", *options] for scene in scenes)):
    _warm_up, *times = (seconds(arguments) for _ in range(6))
    print(f"| {' '.join(arguments[:2])} | {statistics.median(times):.2f} |", flush=True)
