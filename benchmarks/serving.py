"""`run --serve` to a client on the same machine: pictures a second, and the time from a key to its picture.

    python benchmarks/serving.py nbody -- --size 1920x1080

The client decodes every picture, as a browser would. For the delay it presses O while the demo plays, and waits for
the first picture in which the overlay has come or gone. What follows `--` goes on to `interop run`.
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

SECONDS, PRESSES = 4, 20
SLIDERS_BLUE = 35  # the least in the overlay's first slider, and more than the sky's


def picture(viewer):
    jpeg = next(message for message in viewer if isinstance(message, bytes))
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)))
    viewer.send('{"type": "shown"}')
    return pixels, len(jpeg)


def has_overlay(pixels):
    em = max(len(pixels) // 28, 13)
    return np.median(pixels[em : em + 6, em : 2 * em, 2]) > SLIDERS_BLUE


def delay_ms(viewer, wanted):
    for _ in range(3):
        picture(viewer)
    started = time.perf_counter()
    viewer.send(json.dumps({"type": "key", "key": "o", "down": True}))
    while has_overlay(picture(viewer)[0]) != wanted:
        if time.perf_counter() - started > 10:
            sys.exit("The overlay cannot be told from this scene's picture.")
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
                # Showing the overlay loads it, and is no measure of an input's way. Hiding it is.
                delays = [delay_ms(viewer, wanted) for wanted in [True, False] * PRESSES][1::2]
        finally:
            process.terminate()
    figures = len(sizes) / SECONDS, statistics.fmean(sizes) / 1000, statistics.median(delays), max(delays)
    print(
        f"| {scene} | {width}×{height} | " + " | ".join(f"{figure:.0f}" for figure in figures) + " |",
        flush=True,
    )
