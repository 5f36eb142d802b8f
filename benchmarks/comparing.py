"""Running `interop compare` as a user would, for the benchmarks of programs."""

import collections
import itertools
import json
import subprocess
import sys
import tempfile
import time


class NoComparisonError(Exception):
    pass


def write_config(path, profiles, programs):
    """Write an interop.toml. A profile is a table of variables, and may also hold `packages`."""
    lines = []
    for name, profile in profiles.items():
        lines.append(f"[drivers.{name}]")
        for key, value in profile.items():
            lines.append(f"{key if key == 'packages' else f'env.{key}'} = {json.dumps(value)}")
    for name, program in programs.items():
        lines.append(f"[programs.{name}]")
        lines += [f"{key} = {json.dumps(value)}" for key, value in program.items()]
    path.write_text("\n".join(lines) + "\n")


def compare(folder, profiles, arguments, programs=None):
    """Compare two profiles, and return the one scene's result, with the time taken and the longest silence."""
    write_config(folder / "interop.toml", profiles, programs or {})
    with tempfile.TemporaryDirectory(dir=folder) as store, tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "interop", "compare", *profiles, *map(str, arguments), "--json"]
        command += ["--config", folder / "interop.toml", "--store", store]
        moments, progress = [time.monotonic()], []
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as child:
            for line in child.stderr:
                moments.append(time.monotonic())
                progress.append(f"{moments[-1] - moments[0]:.0f} s: {line.strip()}")
        moments.append(time.monotonic())
        output.seek(0)
        result = json.loads(output.read() or "{}")
    if not result.get("scenes"):
        raise NoComparisonError(result or " ".join(progress[-3:]))
    return result["scenes"][0] | {
        "seconds": moments[-1] - moments[0],
        "silence_seconds": max(later - earlier for earlier, later in itertools.pairwise(moments)),
        "drivers": result["after"],
        "progress": progress,
    }


def printed(title, result):
    figures = result["reason"]
    if result["change_percent"] is not None:
        figures = "{fps_before:,.1f} to {fps_after:,.1f} FPS, {change_percent:+.1f}%".format(**result)
        figures += " ({:+.1f}% to {:+.1f}%), {} pairs".format(
            *result["interval_percent"], result["samples"][0]
        )
    print(f"{result['seconds']:3.0f} s  {title}: {result['verdict']}, {figures}; picture {result['picture']}")
    if result["cause"]:
        print(f"       {result['cause']['summary']}")
    elif result["change_percent"] is not None and (result["verdict"], result["picture"]) != ("pass", "same"):
        print("       " + "; ".join([result["reason"], *result["remarks"]]))
    return result


def counted(results, key):
    return ", ".join(
        f"{count} {name}" for name, count in collections.Counter(result[key] for result in results).items()
    )
