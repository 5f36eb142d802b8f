"""The default windows and recording, in turns with another checkout of interop, such as an earlier release.

    git worktree add ../interop-1.0.0 6dad6c6
    xvfb-run -s '-screen 0 1920x1080x24' python benchmarks/against_release.py ../interop-1.0.0
    python benchmarks/against_release.py ../interop-1.0.0 --cases 1M 4M 16M start-up      on a large GPU

Both run with this Python's packages. Each figure is the median of the rounds, after one that fills the caches.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WINDOW = ["--display", "window", "--uncapped", "--frames", "300"]
CASES = {
    "nbody window": ["nbody", *WINDOW],
    "simplegl window": ["simplegl", *WINDOW],
    "recording": ["nbody", "--record", "out.mp4"],
    "start-up": ["nbody", "--display", "hidden", "--frames", "1"],
    **{
        f"{millions}M": [
            "nbody",
            f"--bodies={millions * 2**20}",
            "--display=hidden",
            f"--frames={320 // millions}",
        ]
        for millions in (1, 4, 16)
    },
}
WHOLE_COMMANDS = ("recording", "start-up")


def seconds(checkout, case, *further):
    """For a frame, or for the whole command."""
    arguments = [*CASES[case], *further]
    command = [sys.executable, "-m", "interop", "run", *arguments, "--json", "--quiet"]
    paths = filter(None, [str(checkout), os.environ.get("PYTHONPATH")])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=True)
        took = time.perf_counter() - started
    return took if case in WHOLE_COMMANDS else 1 / json.loads(done.stdout)["fps"]


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("checkout", type=Path)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument(
    "--cases", nargs="+", choices=CASES, default=["nbody window", "simplegl window", "recording"]
)
options = parser.parse_args()
checkouts = options.checkout.resolve(), ROOT
print("| Case | The other checkout | This one | Ratio |")
for case in options.cases:
    for checkout in checkouts:
        seconds(checkout, case, "--frames", "2")
    rounds = [[seconds(checkout, case) for checkout in checkouts] for _ in range(options.rounds)]
    times = map(statistics.median, zip(*rounds, strict=True))
    other, own = (f"{each:.2f} s" if case in WHOLE_COMMANDS else f"{1 / each:.1f} FPS" for each in times)
    ratios = [before / after for before, after in rounds]
    print(f"| {case} | {other} | {own} | {statistics.median(ratios):.2f}× |", flush=True)
