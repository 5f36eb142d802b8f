"""How many of a program's kernels have their results checked, and whether a wrong value is found.

    python benchmarks/kernel_results.py EARLIER [LATER ...] --program "python filters.py" [--inject]

Each driver is an .icd file or a library. With --inject, the layer of tests/faults spoils 1% of what each kernel writes
under the earlier driver, and each kernel should come out as different.
"""

import argparse
import collections
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from interop.gate.captures import checking, collecting
from interop.gate.captures.replayer import Replayer
from interop.gate.targets.program.process import LIBRARY
from interop.system.drivers import caches

LIMIT_SECONDS = 300


def variables_of(driver):
    chosen = {"OCL_ICD_VENDORS": driver, "RUSTICL_ENABLE": "llvmpipe"}
    return chosen | caches.variables(driver, chosen)


def capture(command, variables, folder):
    (folder / "notes").touch()
    probe = {"LD_PRELOAD": str(LIBRARY), "INTEROP_PROBE_FOLDER": str(folder)}
    env = os.environ | variables | probe | collecting.variables(folder / "raw")
    subprocess.run(shlex.split(command), env=env, check=True, stdout=subprocess.DEVNULL)
    return collecting.collect(folder / "raw", folder / "captures")


def report(title, kernels, unchecked, later, earlier):
    print(title)
    counts, started = collections.Counter(), time.monotonic()
    for kernel in kernels:
        if unchecked[kernel.key]:
            counts["unchecked"] += 1
            continue
        result = checking.check(later, kernel.capture, earlier)
        counts[result.status] += 1
        if result.detail:
            print(f"  {kernel.key}: {result.status}: {result.detail}", flush=True)
    print(f"  of {len(kernels)} kernels: {dict(counts)}, in {time.monotonic() - started:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier")
    parser.add_argument("later", nargs="*")
    parser.add_argument("--program", required=True)
    parser.add_argument("--inject", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder for the captures")
    arguments = parser.parse_args()
    variables = variables_of(arguments.earlier)
    with tempfile.TemporaryDirectory() as temporary, Replayer(variables, LIMIT_SECONDS) as earlier:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        kernels, unchecked = capture(arguments.program, variables, folder), {}
        for kernel in kernels:
            started = time.monotonic()
            reason = unchecked[kernel.key] = kernel.unchecked or checking.record(earlier, kernel.capture)
            note = reason.detail if reason else f"recorded in {time.monotonic() - started:.1f} s"
            print(f"{kernel.key}: {kernel.launches} launches, {kernel.device_ms:.1f} ms; {note}", flush=True)
        sides = {driver: variables_of(driver) for driver in arguments.later}
        if arguments.inject:
            layer, source = folder / "libfaults.so", Path(__file__).parents[1] / "tests/faults/layer.c"
            subprocess.run(["cc", "-shared", "-fPIC", "-o", layer, source], check=True)
            sides["injected"] = variables | {
                "OPENCL_LAYERS": str(layer),
                "FAULT": "wrong",
                "FAULT_AMOUNT": "1",
            }
        for title, later_variables in sides.items():
            with Replayer(later_variables, LIMIT_SECONDS) as later:
                report(title, kernels, unchecked, later, earlier)


if __name__ == "__main__":
    main()
