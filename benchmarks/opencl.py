"""How often the gate is right about the kernels of real OpenCL programs. It prints a line for each trial.

    python benchmarks/opencl.py filters      OpenCV, from the system's PoCL to 7.1; --spin adds a busy process
    python benchmarks/opencl.py pi           a wrong result under Mesa's rusticl
    python benchmarks/opencl.py nlmeans      ffmpeg under rusticl, where one byte differs by 1
    python benchmarks/opencl.py hashcat      hashcat, which tunes itself, on half of the threads
    python benchmarks/opencl.py itself       six programs, each with one driver against itself, at 10%
    python benchmarks/opencl.py intel        the same programs, from PoCL to Intel's runtime
    python benchmarks/opencl.py pocl         the same programs, from the system's PoCL to 7.1
    python benchmarks/opencl.py wrong        a wrong value injected into 1% of what one of ten kernels writes
    python benchmarks/opencl.py registers    with NVIDIA's --icd: one kernel made to spill by a register limit

Where the culprit is a kernel, the archive's reproducer is run in a fresh folder under both drivers, by the system's
Python. no_frames.py has the cases whose culprit is a launch or compiling.

It needs Debian's pocl-opencl-icd, mesa-opencl-icd, clpeak, hashcat, ffmpeg and libclblast1, and a --python with
pyopencl, opencv-python-headless, openmm, intel-opencl-rt and intel-cmplr-lib-rt.
Other flags go on to `interop compare`.
"""

import argparse
import contextlib
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import comparing

PROGRAMS = Path(__file__).resolve().with_name("opencl_programs")
SYSTEM = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
POCL_7 = {"packages": ["pocl-cpu=7.1"]}
RUSTICL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/rusticl.icd", "RUSTICL_ENABLE": "llvmpipe"}
HASHCAT = "hashcat -b -m 0 -D 1,2 --backend-ignore-cuda --force --session interop-benchmark"
FFMPEG = (
    "ffmpeg -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl -f lavfi -i testsrc2=s=320x180:d=1 "
    "-vf format=yuv420p,hwupload,{},hwdownload,format=yuv420p -f null -"
)


def python(script):
    return shlex.join([str(options.python), str(PROGRAMS / script)])


def real_programs():
    commands = {
        "opencv": python("filters.py"),
        "clpeak": "clpeak -p 0 --compute-sp --compute-integer",
        "hashcat": HASHCAT,
        "clblast": python("blas.py"),
        "openmm": python("argon.py"),
        "ffmpeg": FFMPEG.format("nlmeans_opencl=r=3:p=3,unsharp_opencl,avgblur_opencl,sobel_opencl"),
    }
    return {name: commands[name] for name in options.only or commands}


def layer(source):
    library = folder / f"{source.stem}.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return str(library)


def trial(title, command, before, after, *flags):
    """Compare once, print what was found, and run the reproducer if there should be one."""
    archive = folder / "bug.zip"
    archive.unlink(missing_ok=True)
    arguments = ["--program", command, "--archive", archive, *flags, *further_flags]
    with tempfile.TemporaryDirectory(dir=folder) as caches:
        if options.cold:
            os.environ["XDG_CACHE_HOME"] = caches
        result = comparing.compare(folder, {"before": before, "after": after}, arguments)
        culprit = (result["cause"] or {}).get("culprit") or {}
        result["culprit"] = culprit.get("name")
        result["checked"] = sum(kernel["results"] != "unchecked" for kernel in result["kernels"])
        print(f"{result['seconds']:3.0f} s  {title}: {result['verdict']}: {result['reason']}")
        print(
            f"       results {result['results']}; {result['checked']} of {len(result['kernels'])} kernels checked"
        )
        for kernel in result["kernels"]:
            if kernel["detail"]:
                print(f"       {kernel['name']}: {kernel['results']}: {kernel['detail']}")
        if result["cause"]:
            print(f"       {result['cause']['summary']}")
        if culprit.get("kind") == "kernel" and result["verdict"] in ("regressed", "broken"):
            result["reproducer"] = (
                "shows it" if reproduces(archive, result["verdict"]) else "does not show it"
            )
    sys.stdout.flush()
    return result


def reproduces(archive, verdict):
    """Return whether the reproducer exits with 1 under the later driver alone, or takes 10% longer there."""
    codes, ratios = set(), []
    with tempfile.TemporaryDirectory() as fresh:
        subprocess.run(["unzip", "-q", archive, "-d", fresh], check=True)
        for _ in range(1 if verdict == "broken" else 3):
            before, after = (reproducer(fresh, profile) for profile in ("before", "after"))
            codes.add((before.returncode, after.returncode))
            if verdict != "broken" and codes == {(0, 0)}:
                before_ms, after_ms = (
                    float(re.search(r"([\d.]+) ms", done.stdout)[1]) for done in (before, after)
                )
                ratios.append(after_ms / before_ms)
    return codes == {(0, 1)} if verdict == "broken" else codes == {(0, 0)} and statistics.median(ratios) > 1.1


def reproducer(unpacked, profile):
    command = [
        sys.executable,
        "-m",
        "interop",
        "drivers",
        "run",
        profile,
        "--config",
        folder / "interop.toml",
    ]
    command += ["--", "env", "-u", "PYTHONPATH", "PATH=/usr/bin:/bin", "reproduce/run"]
    done = subprocess.run(command, cwd=unpacked, capture_output=True, text=True, check=False)
    print(f"       reproduce/run {profile}: exit {done.returncode}; {'; '.join(done.stdout.splitlines())}")
    return done


def summary(title, results):
    checked, total = (
        sum(result["checked"] for result in results),
        sum(len(result["kernels"]) for result in results),
    )
    seconds = statistics.median(result["seconds"] for result in results)
    print(f"{title}: {comparing.counted(results, 'verdict')}, in a median of {seconds:.0f} s")
    print(f"  culprits: {comparing.counted(results, 'culprit')}; {checked} of {total} kernels checked")
    if reproduced := [result for result in results if "reproducer" in result]:
        print(f"  reproducers: {comparing.counted(reproduced, 'reproducer')}")


def repeated(commands, before, after, *flags, trials=1):
    for title, command in commands.items():
        summary(
            title, [trial(title, command, before, after, *flags) for _ in range(options.trials or trials)]
        )


def wrong():
    names = re.findall(r"^KERNEL\((\w+)", (PROGRAMS / "ten_kernels.cl").read_text(), re.MULTILINE)
    faulty = SYSTEM | {"OPENCL_LAYERS": layer(PROGRAMS.parents[1] / "tests/faults/layer.c"), "FAULT": "wrong"}
    results = []
    for number in range(options.trials or 20):
        name = names[number % len(names)]
        result = trial(
            name, python("ten_kernels.py"), SYSTEM, faulty | {"FAULT_KERNEL": name, "FAULT_AMOUNT": 1}
        )
        differing = [kernel["name"] for kernel in result["kernels"] if kernel["results"] == "different"]
        is_right = (result["verdict"], result["culprit"], differing) == ("broken", name, [name])
        results.append(result | {"culprit": "that kernel alone" if is_right else "missed"})
    summary("wrong", results)


def registers():
    driver = chosen_driver()
    limit = {"BUILD_KERNEL": "crowded", "BUILD_OPTION": options.build_option}
    limited = driver | limit | {"OPENCL_LAYERS": layer(PROGRAMS / "build_option.c")}
    result = trial("registers", python("many_registers.py"), driver, limited)
    print(
        f"The culprit should be crowded, and is {result['culprit']}. Its reproducer {result.get('reproducer')}."
    )
    print("The compilers:", (result["cause"] or {}).get("compiler"))


def chosen_driver():
    return {"OCL_ICD_VENDORS": options.icd}


def intel():
    return {"OCL_ICD_VENDORS": str(options.python.parents[1] / "lib/libintelocl.so")}


@contextlib.contextmanager
def spinning():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


HALF_OF_THE_THREADS = SYSTEM | {"POCL_MAX_PTHREAD_COUNT": os.cpu_count() // 2}
CASES = {
    "filters": lambda: repeated({"filters": python("filters.py")}, SYSTEM, POCL_7),
    "pi": lambda: repeated({"pi": python("pi.py")}, SYSTEM, RUSTICL),
    "nlmeans": lambda: repeated({"nlmeans": FFMPEG.format("nlmeans_opencl=r=3:p=3")}, SYSTEM, RUSTICL),
    "hashcat": lambda: repeated({"hashcat": HASHCAT}, SYSTEM, HALF_OF_THE_THREADS),
    "itself": lambda: repeated(
        real_programs(), chosen_driver(), chosen_driver(), "--threshold", 10, trials=5
    ),
    "intel": lambda: repeated(real_programs(), SYSTEM, intel()),
    "pocl": lambda: repeated(real_programs(), SYSTEM, POCL_7),
    "wrong": wrong,
    "registers": registers,
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("case", choices=CASES)
parser.add_argument("--trials", type=int)
parser.add_argument("--only", nargs="+", help="some of the six programs, such as opencv openmm")
parser.add_argument("--python", type=lambda text: Path(text).absolute(), default=Path(sys.executable))
parser.add_argument("--spin", action="store_true", help="run beside a process that spins")
parser.add_argument(
    "--cold", action="store_true", help="start each trial with empty caches, as a first run does"
)
parser.add_argument("--icd", default=SYSTEM["OCL_ICD_VENDORS"], help="the driver of `itself` and `registers`")
parser.add_argument("--build-option", default="-cl-nv-maxrregcount=24", help="on PoCL, try -cl-opt-disable")
options, further_flags = parser.parse_known_args()
with tempfile.TemporaryDirectory() as name, spinning() if options.spin else contextlib.nullcontext():
    folder = Path(name)
    os.environ["INTEROP_CAPTURES_DIR"] = str(folder / "captures")
    CASES[options.case]()
