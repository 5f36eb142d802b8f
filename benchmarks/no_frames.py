"""How often the gate is right about real programs that never swap. It prints a line for each trial.

    python benchmarks/no_frames.py compiling    clpeak with no cache, from PoCL 6.0 to 7.1
    python benchmarks/no_frames.py launch       clpeak on one core, from PoCL 6.0 to 7.1
    python benchmarks/no_frames.py hashcat      hashcat, which tunes itself, on half of the threads
    python benchmarks/no_frames.py offscreen    glmark2 --off-screen with llvmpipe's vectors halved
    python benchmarks/no_frames.py itself       one driver against itself, at a threshold of 10%

It needs Debian's clpeak, hashcat, ffmpeg, glmark2 and PoCL. `itself` also takes further programs, each after
--program, or with --only those alone. Other flags, such as --timeout, go on to `interop compare`.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import comparing

SYSTEM = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
LATENCY = "clpeak -p 0 --kernel-latency"
HASHCAT = "hashcat -b -m 0 -D 1 --force"
GLMARK2 = "glmark2 --off-screen -s 400x300 -b shading:shading=phong:duration=9999"
FFMPEG = (
    "ffmpeg -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl -f lavfi -i testsrc2=s=320x180:d=1 "
    "-vf format=yuv420p,hwupload,nlmeans_opencl=r=3:p=3,unsharp_opencl,hwdownload,format=yuv420p -f null -"
)


def pocl(version, **variables):
    return {"packages": [f"pocl-cpu={version}"], **variables}


# The command, the two profiles, and the kind of culprit that is right.
LOSSES = {
    "compiling": (LATENCY, pocl("6.0", POCL_KERNEL_CACHE=0), pocl("7.1", POCL_KERNEL_CACHE=0), "build"),
    "launch": (f"taskset -c 0 {LATENCY}", pocl("6.0"), pocl("7.1"), "launch"),
    "hashcat": (HASHCAT, SYSTEM, SYSTEM | {"POCL_MAX_PTHREAD_COUNT": os.cpu_count() // 2}, "kernel"),
    "offscreen": (GLMARK2, {}, {"LP_NATIVE_VECTOR_WIDTH": 128}, "shader"),
}


def trials(command, before, after, *flags):
    results = []
    for _ in range(options.trials):
        arguments = ["--program", command, *flags, *further_flags]
        result = comparing.compare(folder, {"before": before, "after": after}, arguments)
        result["culprit"] = ((result["cause"] or {}).get("culprit") or {}).get("kind")
        print(f"{result['seconds']:3.0f} s  {result['verdict']}: {result['reason']}", flush=True)
        if result["cause"]:
            print(f"       {result['cause']['summary']}")
        results.append(result)
    median_seconds = statistics.median(result["seconds"] for result in results)
    print(f"{command}: {comparing.counted(results, 'verdict')}, in a median of {median_seconds:.0f} s")
    return results


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("case", choices=[*LOSSES, "itself"])
parser.add_argument("--trials", type=int, default=5)
parser.add_argument("--program", action="append", default=[])
parser.add_argument("--only", action="store_true")
options, further_flags = parser.parse_known_args()
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    if options.case == "itself":
        for program in [
            *([] if options.only else [FFMPEG, LATENCY, "clpeak -p 0", HASHCAT]),
            *options.program,
        ]:
            trials(program, SYSTEM, SYSTEM, "--threshold", 10)
    else:
        *case, kind = LOSSES[options.case]
        print(f"The culprit should be of the kind {kind}: {comparing.counted(trials(*case), 'culprit')}")
