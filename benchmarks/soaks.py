"""How often `soak` is right in 15 s: on the clean driver, and behind the tests' fault-injecting layer.

python benchmarks/soaks.py [CLEAN_RUNS [FAULTY_RUNS]]
"""

import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCENES = ["simplegl", "nbody", "particles", "mandelbrot"]
FAULTS = {"leak": 32, "creep": 0.005}  # KiB lost at finding launch; milliseconds added with finding

clean_runs, faulty_runs = [*map(int, sys.argv[1:]), *[20, 4][len(sys.argv) - 1 :]]
with tempfile.TemporaryDirectory() as folder:
    layer, source = Path(folder, "layer.so"), Path(__file__).parent.parent / "tests/faults/layer.c"
    subprocess.run(["cc", "-w", "-shared", "-fPIC", "-o", layer, source], check=True)
    for fault, runs in (("", clean_runs), *((name, faulty_runs) for name in FAULTS)):
        env = (
            {"OPENCL_LAYERS": str(layer), "FAULT": fault, "FAULT_AMOUNT": str(FAULTS[fault])} if fault else {}
        )
        outcomes = collections.Counter()
        for run in range(runs):
            command = [
                sys.executable,
                "-m",
                "interop",
                "soak",
                SCENES[run % 4],
                "--budget",
                "15",
                "--json",
                "-q",
            ]
            done = subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, check=False)
            found = json.loads(done.stdout)
            outcomes[
                ", ".join(f"{finding['kind']} in {finding['subject']}" for finding in found["findings"])
                or found["verdict"]
            ] += 1
        print(f"{fault or 'clean'}: {dict(outcomes)}", flush=True)
