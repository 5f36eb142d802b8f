"""How often the gate is right, on this machine's real drivers. Each case runs the command as a user would.

    python benchmarks/calibration.py kept --trials 20        the default check with a kept driver, unchanged;
                                                             every second trial beside a process that spins
    python benchmarks/calibration.py kept-loss --trials 20   the same, with a 15% loss in one scene
    python benchmarks/calibration.py itself --trials 40      one driver against itself, a scene at a time
    python benchmarks/calibration.py busy --trials 20        the same, beside a process that spins
    python benchmarks/calibration.py live --trials 10        the default check --against
    python benchmarks/calibration.py stored --trials 10      the default check, against stored times
    python benchmarks/calibration.py loss --trials 20        compare, on one scene that has a 15% loss
    python benchmarks/calibration.py loss --percent 3 --threshold 2
    python benchmarks/calibration.py acquire                 a wait and a hidden copy; needs gl-sharing

Losses come from the tests' fault-injecting layer. Trials add up in --folder, so a case can be run in parts, and
--trials 0 prints the summary again. The kept drivers lie there too.
"""

import argparse
import collections
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

SUITE = ["simplegl-small", "simplegl-large", "nbody", "particles", "mandelbrot"]
LAYER = Path(__file__).resolve().parent.parent / "tests/faults/layer.c"
SLOWED = "mandelbrot"  # it launches one kernel a frame, of the same name, which no other scene uses


def interop(*arguments):
    started = time.monotonic()
    command = [sys.executable, "-m", "interop", *map(str, arguments), "--json", "--quiet"]
    command += ["--store", str(folder / "runs")]
    if {"compare", "--against", "--driver"} & set(arguments):
        command += ["--config", str(folder / "interop.toml")]
    env = {**os.environ, "INTEROP_DRIVERS_DIR": str(folder / "drivers")}
    done = subprocess.run(command, stdout=subprocess.PIPE, env=env, check=False)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"interop {arguments[0]} exited with {done.returncode}.")
    return json.loads(done.stdout) | {"seconds": time.monotonic() - started}


def write_profiles(**fault):
    if fault and not (folder / "layer.so").exists():
        subprocess.run(["cc", "-w", "-shared", "-fPIC", "-o", folder / "layer.so", LAYER], check=True)
    env = "".join(f"{name} = {json.dumps(value)}\n" for name, value in fault.items())
    text = f'[drivers.a]\n[drivers.b]\n[drivers.faulty.env]\nOPENCL_LAYERS = "layer.so"\n{env}'
    (folder / "interop.toml").write_text(text)


def slow_down(scene, setting="quiet", **where):
    """A wait costs more than its length, so the first guess is corrected by what it really costs.

    It is sized once for each setting, since a new value is a new driver, which compiles everything again.
    """
    sized = folder / f"{scene} {setting}.ms"
    if not sized.exists():
        longer = options.percent / (100 - options.percent)
        (same,) = interop("compare", "a", "b", "--scene", scene, "--budget", 10)["scenes"]
        guess_ms = 1000 / same["fps_before"] * longer
        write_profiles(FAULT="wait", FAULT_AMOUNT=f"{guess_ms:.3g}", **where)
        to_the_end = "--threshold", options.percent, "--budget", 40
        (slowed,) = interop("compare", "a", "faulty", "--scene", scene, *to_the_end)["scenes"]
        sized.write_text(f"{guess_ms * longer / (slowed['fps_before'] / slowed['fps_after'] - 1):.3g}")
    write_profiles(FAULT="wait", FAULT_AMOUNT=sized.read_text(), **where)


@contextlib.contextmanager
def spinning():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield "beside a load"
        finally:
            spinner.kill()


def every_second_beside_a_load(trial):
    return spinning() if trial % 2 else contextlib.nullcontext("quiet")


def accepted(*arguments, keeps=False):
    """The arguments that name the baseline, which is made on first use."""
    arguments = ["--baseline", folder / "baseline.json", *arguments]
    if not (folder / "baseline.json").exists():
        result = interop("check", "--accept", *(["--keep"] if keeps else []), *arguments)
        print(f"--accept  {result['seconds']:4.0f} s  {result['reason']}", flush=True)
        if result["verdict"] != "pass":
            sys.exit(1)
    return arguments


def check_with_kept(*arguments):
    result = interop("check", *arguments)
    if len(result["runs"]) != 2:
        sys.exit("The check did not compare with the kept drivers.")
    return result


def kept(trial):
    baseline = accepted(keeps=True)
    with every_second_beside_a_load(trial) as setting:
        return check_with_kept(*baseline) | {"setting": setting}


def kept_loss(trial):
    baseline = accepted(keeps=True)
    with every_second_beside_a_load(trial) as setting:
        slow_down(SLOWED, setting, FAULT_KERNEL=SLOWED)
        return check_with_kept(*baseline, "--driver", "faulty") | {"slowed": SLOWED, "setting": setting}


def itself(trial):
    return interop("compare", "a", "b", "--scene", SUITE[trial % len(SUITE)])


def busy(trial):
    with spinning():
        return itself(trial)


def live(trial):
    return interop("check", "--against", "a", "--display", "virtual")


def stored(trial):
    """With a store of its own each time, so that drift is the assumed one that a new user gets."""
    baseline = accepted("--display", "virtual")
    for run in (folder / "runs").glob("*.json"):
        run.unlink()
    return interop("check", *baseline)


def loss(trial):
    scene = ["simplegl-large", "mandelbrot"][trial % 2]  # both launch one kernel a frame
    slow_down(scene)
    result = interop("compare", "a", "faulty", "--scene", scene, "--threshold", options.threshold)
    return result | {"slowed": scene}


def acquire(trial):
    write_profiles(FAULT=["wait", "copy"][trial % 2], FAULT_AT="acquire", FAULT_AMOUNT=1)
    return interop("compare", "a", "faulty", "--scene", "simplegl", "--transport", "gl-sharing")


def earlier():
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def outcome(result):
    """The verdict, with each scene that did not pass, and the stage that was blamed."""
    text = f"{result['setting']}: {result['verdict']}" if "setting" in result else result["verdict"]
    for each in result["scenes"]:
        if cause := each["cause"]:
            text += f"; {each['scene']} {each['verdict']} in {cause['stage']} ({cause['finding']})"
        elif each["verdict"] != "pass":
            text += f"; {each['scene']} {each['verdict']}"
    return text


def figures(results, key):
    """Of the scene that was slowed, or else of all."""
    return [
        each[key]
        for result in results
        for each in result["scenes"]
        if each[key] is not None and each["scene"] == result.get("slowed", each["scene"])
    ]


def described(results):
    changes = figures(results, "change_percent")
    if not changes:
        return "not timed"
    return (
        f"threshold {max(figures(results, 'threshold_percent')):g}%, "
        f"change {statistics.fmean(changes):+.1f}% ({min(changes):+.1f}% to {max(changes):+.1f}%)"
    )


cases = {
    case.__name__.replace("_", "-"): case
    for case in (kept, kept_loss, itself, busy, live, stored, loss, acquire)
}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("case", choices=cases)
parser.add_argument("--trials", type=int, default=2)
parser.add_argument("--percent", type=float, default=15)
parser.add_argument("--threshold", type=float, default=5, help="of the case `loss`")
parser.add_argument("--folder", type=Path, default=Path("captures/calibration"))
options = parser.parse_args()
folder = options.folder.resolve() / options.case
folder.mkdir(parents=True, exist_ok=True)
log = folder / "trials.jsonl"
write_profiles()

for _ in range(options.trials):
    trial = len(earlier())
    result = cases[options.case](trial)
    print(
        f"trial {trial + 1:2}  {result['seconds']:4.0f} s  {described([result])}  {outcome(result)}",
        flush=True,
    )
    with log.open("a") as file:
        print(json.dumps(result), file=file)

if results := earlier():
    seconds = [result["seconds"] for result in results]
    print(f"{options.case}, {len(results)} trials: {described(results)}")
    for text, count in collections.Counter(map(outcome, results)).most_common():
        print(f"{count:4}  {text}")
    print(f"{statistics.median(seconds):.0f} s typically, {max(seconds):.0f} s at most")
