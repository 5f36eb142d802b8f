"""`run --serve` to a client on the same machine: pictures a second, and the time from an input to its picture.

    python benchmarks/serving.py nbody -- --size 1920x1080

The client decodes every picture, as a browser would. For the delay it turns the wheel far while the demo plays, and
waits for the first picture whose size in bytes has jumped. What follows `--` goes on to `interop run`.
"""

import io
import json
import re
import statistics
import subprocess
import sys
import time

import numpy as np
from PIL import Image
from scenes import scenes_and_options
from websockets.sync.client import connect

SECONDS, TURNS = 4, 20
CLICKS, JUMP = 15, 1.5


def picture(viewer):
    jpeg = next(message for message in viewer if isinstance(message, bytes))
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)))
    viewer.send('{"type": "shown"}')
    return pixels, len(jpeg)


def delay_ms(viewer, clicks):
    for _ in range(3):
        size_bytes = picture(viewer)[1]
    started = time.perf_counter()
    viewer.send(json.dumps({"type": "wheel", "dx": 0, "dy": clicks}))
    while 1 / JUMP < picture(viewer)[1] / size_bytes < JUMP:
        if time.perf_counter() - started > 10:
            sys.exit("The wheel changes this scene's picture too little.")
    return 1000 * (time.perf_counter() - started)


scenes, options = scenes_and_options()
print("| Scene | Size | Pictures a second | kB each | Median delay, ms | Longest |")
for scene in scenes:
    command = [sys.executable, "-m", "interop", "run", scene, "--serve", "--quiet", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http(\S+)", process.stderr.readline())[1]
            with connect(f"ws{url}", proxy=None, max_size=None) as viewer:
                height, width, _ = picture(viewer)[0].shape
                started, sizes = time.perf_counter(), []
                while time.perf_counter() - started < SECONDS:
                    sizes.append(picture(viewer)[1])
                delays = [delay_ms(viewer, clicks) for clicks in [-CLICKS, CLICKS] * TURNS]
        finally:
            process.terminate()
    figures = len(sizes) / SECONDS, statistics.fmean(sizes) / 1000, statistics.median(delays), max(delays)
    print(
        f"| {scene} | {width}×{height} | " + " | ".join(f"{figure:.0f}" for figure in figures) + " |",
        flush=True,
    )
