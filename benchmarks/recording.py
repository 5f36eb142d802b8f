"""Wall time and peak memory of a recording, ffmpeg included. Linux only.

python benchmarks/recording.py                 # interop run nbody --record
python benchmarks/recording.py simplegl --duration 60
"""

import subprocess
import sys
import tempfile
import time

import psutil


def resident_bytes(process):
    try:
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


def main():
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        arguments = [*(sys.argv[1:] or ["nbody"]), "--record", f"{folder}/out.mp4", "--quiet"]
        process = psutil.Popen([sys.executable, "-m", "interop", "run", *arguments])
        samples = []
        while process.poll() is None:
            samples.append(resident_bytes(process) / 2**20)
            time.sleep(0.2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, "interop")
        middle, late = samples[len(samples) // 2], samples[len(samples) * 9 // 10]
        print(f"{time.perf_counter() - started:.1f} s, {max(samples):.0f} MiB at the peak")
        print(f"{middle:.0f} MiB half way, {late:.0f} MiB near the end")


if __name__ == "__main__":
    main()
