"""How often the gate is right, on this machine's real drivers. Each case runs the command as a user would.

    python benchmarks/calibration.py itself --trials 40      one driver against itself, a scene at a time
    python benchmarks/calibration.py busy --trials 20        the same, beside a process that spins
    python benchmarks/calibration.py live --trials 10        the default check --against
    python benchmarks/calibration.py stored --trials 10      the default check, against one baseline
    python benchmarks/calibration.py loss --trials 20        a 15% loss from the tests' fault-injecting layer
    python benchmarks/calibration.py loss --percent 3 --threshold 2
    python benchmarks/calibration.py acquire                 a wait and a hidden copy; needs gl-sharing

Trials add up in --folder, so a case can be run in parts.
"""

import argparse
import collections
import contextlib
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

SUITE = ["simplegl-small", "simplegl-large", "nbody", "particles", "mandelbrot"]
LAYER = Path(__file__).resolve().parent.parent / "tests/faults/layer.c"


def interop(*arguments):
    started = time.monotonic()
    command = [sys.executable, "-m", "interop", *map(str, arguments), "--json", "--quiet"]
    command += ["--store", str(folder / "runs"), "--config", str(folder / "interop.toml")]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout) | {"seconds": time.monotonic() - started}


def write_profiles(**fault):
    if fault and not (folder / "layer.so").exists():
        subprocess.run(["cc", "-w", "-shared", "-fPIC", "-o", folder / "layer.so", LAYER], check=True)
    env = "".join(f"{name} = {json.dumps(value)}\n" for name, value in fault.items())
    text = f'[drivers.a]\n[drivers.b]\n[drivers.faulty.env]\nOPENCL_LAYERS = "layer.so"\n{env}'
    (folder / "interop.toml").write_text(text)


def itself(trial):
    return interop("compare", "a", "b", "--scene", SUITE[trial % len(SUITE)])


def busy(trial):
    with (
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(spinner.kill)
        return itself(trial)


def live(trial):
    return interop("check", "--against", "a", "--display", "virtual")


def stored(trial):
    """With a store of its own each time, so that drift is the assumed one that a new user gets."""
    baseline = ["--baseline", folder / "baseline.json", "--display", "virtual"]
    if not (folder / "baseline.json").exists():
        interop("check", "--accept", *baseline)
    for run in (folder / "runs").glob("*.json"):
        run.unlink()
    return interop("check", *baseline)


def loss(trial):
    """Both scenes launch one kernel a frame. The wait is sized from the FPS of the trials so far."""
    scene = ["simplegl-large", "mandelbrot"][trial % 2]
    seen = [each["scenes"][0]["fps_before"] for each in earlier() if each["scenes"][0]["scene"] == scene]
    fps = statistics.median(seen or [interop("bench", scene, "--budget", 5)["scenes"][0]["summary"]["fps"]])
    write_profiles(FAULT="wait", FAULT_AMOUNT=1000 / fps * options.percent / (100 - options.percent))
    return interop("compare", "a", "faulty", "--scene", scene, "--threshold", options.threshold)


def acquire(trial):
    write_profiles(FAULT=["wait", "copy"][trial % 2], FAULT_AT="acquire", FAULT_AMOUNT=1)
    return interop("compare", "a", "faulty", "--scene", "simplegl", "--transport", "gl-sharing")


def earlier():
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def outcome(result):
    causes = [each["cause"] for each in result["scenes"] if each["cause"]]
    return " ".join([result["verdict"], *(f"{cause['stage']} ({cause['finding']})" for cause in causes)])


cases = {case.__name__: case for case in (itself, busy, live, stored, loss, acquire)}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("case", choices=cases)
parser.add_argument("--trials", type=int, default=2)
parser.add_argument("--percent", type=float, default=15)
parser.add_argument("--threshold", type=float, default=5)
parser.add_argument("--folder", type=Path, default=Path("captures/calibration"))
options = parser.parse_args()
folder = options.folder.resolve() / options.case
folder.mkdir(parents=True, exist_ok=True)
log = folder / "trials.jsonl"
write_profiles()

for _ in range(options.trials):
    result = cases[options.case](len(earlier()))
    print(f"{result['seconds']:4.0f} s  {result['verdict']}: {result['reason']}", flush=True)
    with log.open("a") as file:
        print(json.dumps(result), file=file)

results = earlier()
changes = [
    each["change_percent"] for result in results for each in result["scenes"] if each["change_percent"]
]
seconds = [result["seconds"] for result in results]
print(f"{options.case}, {len(results)} trials: {dict(collections.Counter(map(outcome, results)))}")
print(
    f"change {statistics.fmean(changes):+.1f}% on average, from {min(changes):+.1f}% to {max(changes):+.1f}%"
)
print(f"{statistics.median(seconds):.0f} s typically, {max(seconds):.0f} s at most")
