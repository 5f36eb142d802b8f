"""A recording against ffmpeg alone and rendering alone, with the same frames and settings, at 1080p.

    python benchmarks/encoding.py simplegl mandelbrot nbody -- --display hidden

ffmpeg alone reads the frames from a file that the system has cached, in the form in which interop sends them.
Its time includes the frames that it still holds when its input ends, and the FPS of a recording does not.
So the last column is of whole times: `Player.record` until the file is finished, its index moved to the front.
They take turns, and medians are shown. What follows `--` goes on to `interop run`.
"""

import contextlib
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from scenes import outcome, scenes_and_options

from interop import Bridge, Player
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions
from interop.demo.scenes import catalog
from interop.video import ffmpeg
from interop.video.readback import Readback
from interop.video.settings import VideoSettings

SETTINGS, FRAMES, ROUNDS = VideoSettings((1920, 1080), 60), 600, 3


def write_frames(scene, path):
    """Write a scene's raw frames to a file, and return their layout."""
    with (
        Bridge.headless() as bridge,
        FrameLoop(bridge, catalog.choose(scene), SETTINGS.size, SETTINGS.fps, demo=DemoOptions()) as loop,
        contextlib.closing(Readback(bridge.gl, SETTINGS.size)) as readback,
        path.open("wb") as file,
    ):
        for _ in range(FRAMES):
            loop.frame()
            readback.start(loop.canvas)
            file.write(readback.collect())
        return readback.layout


def fps_alone(frames, layout, video):
    source = [*SETTINGS.input_arguments(layout), "-i", frames]
    started = time.perf_counter()
    subprocess.run([*ffmpeg.command(), *source, *SETTINGS.encoding_arguments(layout), video], check=True)
    return FRAMES / (time.perf_counter() - started)


def fps_to_the_file(scene, video):
    with Player(scene, size=SETTINGS.size, fps=SETTINGS.fps) as player:
        player.step()
        started = time.perf_counter()
        player.record(video, seconds=FRAMES / SETTINGS.fps)
        return FRAMES / (time.perf_counter() - started)


def main():
    scenes, options = scenes_and_options()
    print("| Scene | ffmpeg alone, FPS | Rendering alone | Recording | Share of the slower | To the file |")
    for scene in scenes:
        with tempfile.TemporaryDirectory() as folder:
            frames, video = Path(folder, "frames"), Path(folder, "out.mp4")
            layout = write_frames(scene, frames)
            rendering = [*options, "--size", "1920x1080", "--fps", "60", "--frames", str(FRAMES)]
            rounds = [
                (
                    fps_alone(frames, layout, video),
                    outcome(scene, rendering)["fps"],
                    outcome(scene, [*rendering, "--record", video])["fps"],
                    fps_to_the_file(scene, video),
                )
                for _ in range(ROUNDS)
            ]
        encoded, rendered, recorded, whole = map(statistics.median, zip(*rounds, strict=True))
        share = recorded / min(encoded, rendered)
        print(
            f"| {scene} | {encoded:.0f} | {rendered:.0f} | {recorded:.0f} | {share:.0%} | {whole:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
