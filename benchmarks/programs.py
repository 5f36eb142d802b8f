"""What the probe costs, and how often the gate is right about programs. It prints a line for each trial.

    python benchmarks/programs.py cost                  the probe's time in a frame and in a call
    python benchmarks/programs.py itself --trials 60    one driver against itself, on six programs in turn
    python benchmarks/programs.py loss --trials 20      a 15% loss in a kernel, a shader or the hand-over
    python benchmarks/programs.py sharing               a copy injected into acquire; needs real sharing
    python benchmarks/programs.py cuda --sample PATH    NVIDIA's CUDA nbody sample against itself
    python benchmarks/programs.py mesa --trials 16      the system's Mesa against 26.2, on glmark2's scenes

It needs what `scripts/setup --tests` installs. --first goes on from a later trial, so a case can be run in parts.
Other flags, such as --budget, go on to `interop compare`.
"""

import argparse
import functools
import math
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import comparing
from comparing import counted, printed

from interop.gate.drivers.profiles import Profile
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import process
from interop.gate.targets.program.definition import Clock, Program

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "tests/gate/targets/program/sources"
BUILDS = {
    "simplegl": [ROOT / "examples/simplegl.c", "-lGL", "-lX11", "-lOpenCL"],
    "three_parts": [SOURCES / "three_parts.c", "-lGL", "-lglut", "-lOpenCL"],
    "pretend_sharing.so": [SOURCES / "pretend_sharing.c", "-shared", "-fPIC", "-lGL"],
    "faults.so": [ROOT / "tests/faults/layer.c", "-shared", "-fPIC"],
    "libGL.so.1": [ROOT / "benchmarks/null_driver.c", "-DDRIVER", "-shared", "-fPIC", "-Wl,-Bsymbolic"],
}
GLMARK2_SCENES = [
    *("build", "texture", "shading", "bump", "effect2d", "pulsar", "desktop", "buffer"),
    *("ideas", "jellyfish", "terrain", "shadow", "refract", "conditionals", "function", "loop"),
]
PARTS = ["first", "1", "acquire", "second", "2", "acquire", "third", "3", "acquire"]
ACQUIRE = "clEnqueueAcquireGLObjects"
LOSS, CAUGHT_SECONDS = 0.15, 60
CALLS = 1_000_000
_COSTS = "{:.0f} ns a frame, {:.0f} ns a draw, {:.0f} ns a launch, {:.0f} ns to set state"


def built(name):
    path = (options.built or folder).resolve() / name
    if not path.exists():
        subprocess.run(["cc", "-w", "-O2", "-o", path, *BUILDS[name]], check=True)
    return str(path)


def program(*command):
    return ["--program", shlex.join(map(str, command))]


def compare(workload, *flags, before=None, after=None):
    profiles = {"before": before or {}, "after": after or {}}
    return comparing.compare(folder, profiles, [*workload, *further_flags, *flags])


def culprit_of(result):
    return ((result["cause"] or {}).get("culprit") or {}).get("name")


def cost(trials):
    executable, result_file = folder / "null_driver", folder / "result"
    subprocess.run(["cc", "-O2", "-o", executable, BUILDS["libGL.so.1"][0], built("libGL.so.1")], check=True)
    command = (str(executable), str(CALLS), str(result_file))
    driver = Driver(Profile(env={"LD_LIBRARY_PATH": str(Path(built("libGL.so.1")).parent)}), Setup(), 60)
    costs = []
    for _ in trials:
        subprocess.run(command, check=True)
        bare = [float(word) for word in result_file.read_text().split()]
        with process.start(driver, Program("null", command, display="egl"), Clock.REAL) as running:
            running.wait_for_first_frame()
            counts = running.advance(CALLS + 1).counts
        assert counts.draws == counts.launches == CALLS
        costs.append(
            [float(new) - old for new, old in zip(result_file.read_text().split(), bare, strict=True)]
        )
        print(f"{_COSTS}; {{:.0f}} readbacks".format(*costs[-1]))
    medians = map(statistics.median, zip(*costs, strict=True))
    print(f"Median: {_COSTS}".format(*medians))


@functools.cache
def trace():
    path = folder / "glmark2.trace"
    glmark2 = ["glmark2", "-b", "texture:nframes=150", "-s", "400x300"]
    subprocess.run(
        ["xvfb-run", "-a", "apitrace", "trace", "-o", path, *glmark2], check=True, capture_output=True
    )
    return ["--scene", path]


def itself(trials):
    workloads = {
        "glmark2": program("glmark2", "-b", "shading", "-s", "400x300"),
        "glxgears": program("glxgears"),
        "es2gears": program("es2gears_x11"),
        "SDL": program("/usr/libexec/installed-tests/SDL2/testgl2"),
        "Qt": program(sys.executable, SOURCES / "qt_window.py"),
        "trace": None,
    }
    results = []
    for trial in trials:
        name = list(workloads)[trial % len(workloads)]
        results.append(printed(name, compare(workloads[name] or trace(), "--threshold", 10)))
    print(f"Verdicts at 10%: {counted(results, 'verdict')}. Pictures: {counted(results, 'picture')}")
    changes = [100 * math.log1p(result["change_percent"] / 100) for result in results if result["fps_after"]]
    if len(changes) > 1:
        error = statistics.stdev(changes) / math.sqrt(len(changes))
        print(
            f"Bias of the second side: {statistics.fmean(changes):+.2f}%, with a standard error of {error:.2f}%"
        )


def three_parts():
    return program(built("three_parts"), SOURCES / "three_parts.cl", SOURCES / "three_parts.glsl")


def with_a_loss(part, amount, *flags):
    """`amount` is the extra work of a kernel or a shader in times its own, or a wait in acquire in ms."""
    if part != "acquire":
        return compare(three_parts(), *flags, after={"HEAVY": part, "HEAVY_TIMES": 1 + amount})
    layers = {"OPENCL_LAYERS": f"{built('pretend_sharing.so')}:{built('faults.so')}"}
    fault = {"FAULT": "wait", "FAULT_AT": "acquire", "FAULT_AMOUNT": amount}
    simplegl = program(built("simplegl"), ROOT / "examples/simplegl.cl", 128)
    return compare(simplegl, *flags, before=layers, after=layers | fault)


@functools.cache
def amount_for(part):
    """From a short comparison with a larger loss. Its threshold is so high that no cause is looked for."""
    amount = 2
    result = with_a_loss(part, amount, "--budget", 4, "--threshold", 95)
    return amount * (1 / (1 - LOSS) - 1) / (result["fps_before"] / result["fps_after"] - 1)


def loss(trials):
    right, changes = 0, []
    for trial in trials:
        part = PARTS[trial % len(PARTS)]
        alike = PARTS[trial % 3]  # the three kernels cost the same, and so do the shaders
        wanted = ACQUIRE if part == "acquire" else f"program {part}" if part.isdigit() else part
        result = printed(wanted, with_a_loss(part, amount_for(alike)))
        changes.append(result["change_percent"])
        is_caught = result["verdict"] == "regressed" and result["seconds"] <= CAUGHT_SECONDS
        right += is_caught and culprit_of(result) == wanted
    print(f"Caught within {CAUGHT_SECONDS} s, with the right culprit: {right} of {len(trials)}")
    print(
        f"The losses measured {statistics.fmean(changes):+.1f}%, from {min(changes):+.1f}% to {max(changes):+.1f}%"
    )


def sharing(trials):
    layer = {"OPENCL_LAYERS": built("faults.so")}
    fault = {"FAULT": "copy", "FAULT_AT": "acquire", "FAULT_AMOUNT": options.copies}
    simplegl = program(built("simplegl"), ROOT / "examples/simplegl.cl", 1024)
    right = 0
    for _ in trials:
        result = printed("simplegl", compare(simplegl, before=layer, after=layer | fault))
        right += culprit_of(result) == ACQUIRE and result["cause"]["finding"] == "copy"
    print(f"Traced to {ACQUIRE} and called a copy: {right} of {len(trials)}, on {result['drivers']}")


def cuda(trials):
    if not options.sample:
        parser.error("cuda needs --sample")
    command = shlex.split(options.sample)
    results = [printed("nbody", compare(program(*command))) for _ in trials]
    print(f"Verdicts: {counted(results, 'verdict')}, on {results[0]['drivers']}")


def mesa(trials):
    results = []
    for trial in trials:
        scene = GLMARK2_SCENES[trial % len(GLMARK2_SCENES)]
        glmark2 = program("glmark2", "-b", scene, "-s", "400x300")
        results.append(printed(scene, compare(glmark2, after={"packages": ["mesalib=26.2"]})))
    print(f"Verdicts on {results[0]['drivers']}: {counted(results, 'verdict')}")


cases = {case.__name__: case for case in (cost, itself, loss, sharing, cuda, mesa)}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("case", choices=cases)
parser.add_argument("--trials", type=int, default=1)
parser.add_argument("--first", type=int, default=0, help="the number of the first trial")
parser.add_argument("--copies", type=int, default=1, help="for sharing: how many are injected")
parser.add_argument("--sample", help="for cuda: the sample's command")
parser.add_argument("--built", type=Path, help="a folder of programs that were built elsewhere")
options, further_flags = parser.parse_known_args()
sys.stdout.reconfigure(line_buffering=True)
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    cases[options.case](range(options.first, options.first + options.trials))
