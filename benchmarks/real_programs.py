"""How often the gate is right about real GL programs, under llvmpipe. It prints a line for each trial.

    python benchmarks/real_programs.py list        the programs, and the packages to install
    python benchmarks/real_programs.py config      write an interop.toml with them, to try one by hand
    python benchmarks/real_programs.py truth       each one's true changes, from free runs with no probe
    python benchmarks/real_programs.py itself      one driver against itself
    python benchmarks/real_programs.py slower      LP_NATIVE_VECTOR_WIDTH=128 (narrow), LP_NUM_THREADS=1 and softpipe
    python benchmarks/real_programs.py textures    LP_PERF=no_tex
    python benchmarks/real_programs.py time        of those trials, the time to a verdict on a true loss of 20% to 45%

The last three need the truths, which are best taken on a quiet machine. Truths, results and screenshots are kept
in --folder, so a case can be run in parts with --only, and its summary counts the latest result of every program.
Other flags, such as --budget, go on to `interop compare`.
"""

import argparse
import json
import shutil
import statistics
import sys
from dataclasses import asdict
from pathlib import Path

import comparing
import real_truth
from comparing import counted
from real_catalog import PROGRAMS
from real_truth import PROFILES, Truth

from interop.sharing.gl import xvfb

THRESHOLD_PERCENT = 10
SLOWER_PROFILES = (*real_truth.MILDLY_SLOWER, "softpipe")
MIN_PASSES, MIN_BROKEN, MAX_MEDIAN_SECONDS = 9, 8, 30


def keep(kind, program, record):
    (folder / kind).mkdir(exist_ok=True)
    (folder / kind / f"{program.name}.json").write_text(json.dumps(record, indent=1))


def kept(kind):
    """Return the records of this kind by program, but for those made with another command."""
    records = {}
    for program in PROGRAMS:
        path = folder / kind / f"{program.name}.json"
        if path.exists() and (record := json.loads(path.read_text()))["command"] == program.command:
            records[program.name] = record
    return records


def truths():
    found = {name: Truth(**record) for name, record in kept("truth").items()}
    if missing := [program.name for program in chosen if program.name not in found]:
        sys.exit(f"There is no truth for {', '.join(missing)}. Run the case `truth` first.")
    return found


def table(program):
    home = folder / "homes" / program.name
    variables = {f"env.{name}": value for name, value in program.prepare(home).items()}
    return {"command": program.command, "cwd": str(home), **variables}


def trial(program, profile, title):
    """Compare the system's driver with a profile, and print and keep the result."""
    profiles = {"before": {}, "after": PROFILES[profile]}
    arguments = ["--scene", program.name, "--threshold", THRESHOLD_PERCENT, *further_flags]
    (folder / "trials").mkdir(exist_ok=True)
    try:
        result = comparing.compare(folder / "trials", profiles, arguments, {program.name: table(program)})
        comparing.printed(title, result)
    except comparing.NoComparisonError as error:
        result = {"verdict": "refused", "picture": "unchecked", "change_percent": None}
        print(f"       {title}: refused, {error}")
    keep(profile, program, result | {"command": program.command})


def report(bar, is_met, misses=()):
    print(f"{'Met' if is_met else 'MISSED'}: {bar}" + (f"; not so for {', '.join(misses)}" if misses else ""))


def list_programs():
    for program in chosen:
        print(f"{program.name} ({program.engine}): {program.command}")
    print("apt install --no-install-recommends xvfb", *(program.package for program in chosen))


def config():
    path = folder / "interop.toml"
    profiles = {name: variables for name, variables in PROFILES.items() if variables}
    comparing.write_config(path, profiles, {program.name: table(program) for program in chosen})
    print(path)


def truth():
    with xvfb.virtual_server() as display:
        for program in chosen:
            found = real_truth.establish(program, folder, display, options.rounds, options.seconds)
            keep("truth", program, asdict(found))
            print(f"{program.name}: {found}")


def itself():
    for program in chosen:
        trial(program, "system", program.name)
    results = kept("system")
    print(
        f"Verdicts: {counted(results.values(), 'verdict')}. Pictures: {counted(results.values(), 'picture')}"
    )
    verdicts = {name: result["verdict"] for name, result in results.items()}
    wrong = [name for name, verdict in verdicts.items() if verdict in ("regressed", "improved", "broken")]
    report("none is regressed, improved or broken", not wrong, wrong)
    passes = list(verdicts.values()).count("pass")
    report(f"at least {MIN_PASSES} pass ({passes} of {len(verdicts)})", passes >= MIN_PASSES)


def slower():
    known = truths()
    for profile in [options.profile] if options.profile else SLOWER_PROFILES:
        for program in chosen:
            true_change = known[program.name].change_text(profile)
            trial(program, profile, f"{program.name} under {profile}, truly {true_change}")
        losses, passed, far = [], [], []
        for name, result in kept(profile).items():
            true_percent = known[name].change_percent(profile) if name in known else 0
            if true_percent >= -THRESHOLD_PERCENT:
                continue
            losses.append(result)
            if result["verdict"] in ("pass", "improved"):
                passed.append(name)
            measured_percent = result["change_percent"]
            if measured_percent is None or abs(measured_percent / true_percent - 1) > 1 / 4:
                far.append(name)
        print(
            f"Under {profile}, {len(losses)} truly lose over {THRESHOLD_PERCENT}%: {counted(losses, 'verdict')}"
        )
        report("none of them passes", losses and not passed, passed)
        report("each loss is within a quarter of the truth", losses and not far, far)


def textures():
    textured = [name for name, found in truths().items() if found.is_textured]
    for program in chosen:
        if program.name in textured:
            trial(program, "no-textures", program.name)
    results = {name: result for name, result in kept("no-textures").items() if name in textured}
    print(f"Verdicts on {len(results)} textured programs: {counted(results.values(), 'verdict')}")
    # A program can repeat its picture if this case compared it, or if `itself` found it the same.
    repeating = {name for name, result in results.items() if result["picture"] != "unchecked"}
    repeating |= {name for name, result in kept("system").items() if result["picture"] == "same"}
    broken = [name for name, result in results.items() if result["verdict"] == "broken"]
    missed = [name for name in results if name in repeating and name not in broken]
    report("each one that can repeat its picture is broken", not missed, missed)
    report(f"at least {MIN_BROKEN} are broken ({len(broken)})", len(broken) >= MIN_BROKEN)


def time_to_verdict():
    known, seconds = truths(), []
    for profile in real_truth.MILDLY_SLOWER:
        for name, result in kept(profile).items():
            if -45 <= known[name].change_percent(profile) <= -20:
                seconds.append(result["seconds"] if result["verdict"] == "regressed" else float("inf"))
                silence = f"silent for up to {result.get('silence_seconds', 0):.0f} s"
                print(f"{seconds[-1]:3.0f} s  {name} under {profile}: {result['verdict']}, {silence}")
    if not seconds:
        sys.exit("No trial of `slower` has had a true loss of 20% to 45% on this machine.")
    median = statistics.median(seconds)
    bar = f"a median under {MAX_MEDIAN_SECONDS} s to `regressed` ({median:.0f} s, of {len(seconds)})"
    report(bar, median < MAX_MEDIAN_SECONDS)


cases = {"list": list_programs, "time": time_to_verdict}
cases |= {case.__name__: case for case in (config, truth, itself, slower, textures)}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("case", choices=cases)
names = [program.name for program in PROGRAMS]
parser.add_argument("--only", action="append", choices=names, metavar="NAME", help="may be repeated")
parser.add_argument("--folder", type=Path, default=Path.home() / ".cache/interop-real-programs")
parser.add_argument("--profile", choices=SLOWER_PROFILES, help="for slower: only this one")
parser.add_argument("--rounds", type=int, default=2, choices=range(2, 100), metavar="N", help="for truth")
parser.add_argument("--seconds", type=float, default=3, help="for truth: how long each run is timed")
options, further_flags = parser.parse_known_args()
chosen = [program for program in PROGRAMS if program.name in (options.only or names)]
absent = [program.package for program in chosen if not shutil.which(program.words[0])]
if absent and options.case != "list":
    sys.exit(f"First run: apt install --no-install-recommends {' '.join(absent)}")
folder = options.folder.resolve()
folder.mkdir(parents=True, exist_ok=True)
sys.stdout.reconfigure(line_buffering=True)
cases[options.case]()
