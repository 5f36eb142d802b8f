"""SimpleGL's FPS on each transport, through the product's own command.

    python benchmarks/transports.py --mesh 2048

Rounds alternate between the transports, each in a fresh process, and the median round is shown.
"""

import argparse
import json
import statistics
import subprocess
import sys

from interop.sharing.bridge import TRANSPORTS


def fps(transport, options):
    frames = options.frames // 5 if transport == "copy" else options.frames
    scene = [
        "run",
        f"simplegl:mesh={options.mesh},renderer=points",
        "--size",
        options.size,
        "--frames",
        str(frames),
    ]
    command = [
        sys.executable,
        "-m",
        "interop",
        *scene,
        "--transport",
        transport,
        "--display",
        options.display,
    ]
    done = subprocess.run([*command, "--json", "--quiet"], capture_output=True, text=True)
    return json.loads(done.stdout)["fps"] if done.returncode == 0 else None


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--mesh", type=int, default=2048)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=500, help="copy runs a fifth as many")
    parser.add_argument("--display", default="virtual")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = {name: [first] for name in TRANSPORTS if (first := fps(name, options))}
    for _ in range(options.rounds - 1):
        for name, results in rounds.items():
            results.append(fps(name, options))
    print("| Transport | FPS | ms a frame | Against copy |")
    for name, results in rounds.items():
        median = statistics.median(results)
        print(
            f"| {name} | {median:.1f} | {1000 / median:.2f} | {median / statistics.median(rounds['copy']):.1f}× |"
        )


if __name__ == "__main__":
    main()
