"""The default windows and recording, in turns with another checkout of interop, such as an earlier release.

    git worktree add ../interop-1.0.0 6dad6c6
    xvfb-run -s '-screen 0 1920x1080x24' python benchmarks/against_release.py ../interop-1.0.0
    python benchmarks/against_release.py ../interop-1.0.0 --cases 1M 4M 16M start-up drift      on a large GPU

Both run with this Python's packages. Each figure is the median of the rounds, after one that fills the caches.
`drift` is the change in the energy of a million bodies over the default video, with another seed in each round.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WINDOW = ["--display", "window", "--uncapped", "--frames", "300"]
HIDDEN = ["--display", "hidden", "--frames", "300"]
CASES = {
    "nbody window": ["nbody", *WINDOW],
    "simplegl window": ["simplegl", *WINDOW],
    "recording": ["nbody", "--record", "out.mp4"],
    "start-up": ["nbody", "--display", "hidden", "--frames", "1"],
    **{f"{millions}M": ["nbody", f"--bodies={millions * 2**20}", *HIDDEN] for millions in (1, 4, 16)},
}
WHOLE_COMMANDS = ("recording", "start-up")


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(checkout, *arguments, clock=time.perf_counter):
    """Return the result of `interop run`, and the seconds that the command took."""
    command = [sys.executable, "-m", "interop", "run", *arguments, "--json", "--quiet"]
    paths = filter(None, [str(checkout), os.environ.get("PYTHONPATH")])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.TemporaryDirectory() as folder:
        started = clock()
        done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout), clock() - started


def seconds(checkout, case, clock):
    """Return the time of a frame, or of the whole command."""
    result, took = run(checkout, *CASES[case], clock=clock)
    return took if case in WHOLE_COMMANDS else 1 / result["fps"]


def compare_speeds(checkouts, case, count, clock):
    for checkout in checkouts:  # any count of millions builds the same kernels
        run(checkout, *CASES["1M" if case.endswith("M") else case], "--frames=2")
    rounds = [[seconds(checkout, case, clock) for checkout in checkouts] for _ in range(count)]
    times = map(statistics.median, zip(*rounds, strict=True))
    other, own = (f"{took:.2f} s" if case in WHOLE_COMMANDS else f"{1 / took:.1f} FPS" for took in times)
    ratios = [before / after for before, after in rounds]
    print(f"| {case} | {other} | {own} | {statistics.median(ratios):.2f}× |", flush=True)


def compare_drifts(checkouts, count):
    for seed in range(count):
        arguments = *CASES["1M"], "--frames=600", "--energy", f"--seed={seed}"
        results = [run(checkout, *arguments)[0] for checkout in checkouts]
        other, own = (1 - result["energy_end"] / result["energy_start"] for result in results)
        steps = " and ".join(str(result["steps"]) for result in results)
        print(f"| drift, seed {seed}, {steps} steps | {other:+.1e} | {own:+.1e} | {abs(other / own):.2f}× |")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("checkout", type=Path)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument(
    "--cases", nargs="+", choices=[*CASES, "drift"], default=["nbody window", "simplegl window", "recording"]
)
parser.add_argument("--cpu-time", action="store_true", help="for whole commands, which suits a busy machine")
options = parser.parse_args()
checkouts = options.checkout.resolve(), ROOT
print("| Case | The other checkout | This one | Ratio |")
for case in options.cases:
    if case == "drift":
        compare_drifts(checkouts, options.rounds)
    else:
        compare_speeds(
            checkouts, case, options.rounds, cpu_seconds if options.cpu_time else time.perf_counter
        )
