"""How a real program's rate and picture truly change between drivers, found with no probe in it.

The program runs freely, under each driver in turn. Mesa's own HUD, kept invisible, writes a line for each frame.
"""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageGrab

from interop.system import children

PROFILES = {
    "system": {},
    "narrow": {"LP_NATIVE_VECTOR_WIDTH": "128"},
    "one-thread": {"LP_NUM_THREADS": "1"},
    "softpipe": {"GALLIUM_DRIVER": "softpipe", "LIBGL_ALWAYS_SOFTWARE": "1"},
    "no-textures": {"LP_PERF": "no_tex"},
}
MILDLY_SLOWER = ("narrow", "one-thread")
_SIDES = PROFILES | {"no-rasterizer": {"LP_NO_RAST": "1"}}
_MIN_FRAMES, _LIMIT_SECONDS = 3, 180
_CAPPED_GAIN = 1.05  # a program that gains less than this when nothing is rasterized sets its own pace
_MIN_RECOLOURED = 0.01  # of the pixels


@dataclass(frozen=True)
class Truth:
    command: str
    fps: float
    changes_percent: dict[str, list[float]]  # for each slower profile, in each round
    no_rasterizer_fps: float
    colours_left_share: float  # of the distinct colours, with no textures
    recoloured_share: float  # of the pixels, with no textures
    recoloured_by_itself_share: float  # between two runs under one driver
    load: float  # the machine's load average, to which a software driver adds up to one for each core

    def change_percent(self, profile):
        return statistics.median(self.changes_percent[profile])

    def change_text(self, profile):
        rounds = self.changes_percent[profile]
        return f"{self.change_percent(profile):+.1f}% ({min(rounds):+.0f}% to {max(rounds):+.0f}%)"

    @property
    def is_capped(self):
        return self.no_rasterizer_fps < _CAPPED_GAIN * self.fps

    @property
    def is_textured(self):
        """Whether the picture loses most of its colours, or changes far more than its animation changes it."""
        is_recoloured = self.recoloured_share > max(_MIN_RECOLOURED, 2 * self.recoloured_by_itself_share)
        return is_recoloured or self.colours_left_share < 0.5

    def __str__(self):
        changes = [f"{profile} {self.change_text(profile)}" for profile in self.changes_percent]
        return (
            f"{self.fps:.1f} FPS, {', '.join(changes)}; {'capped' if self.is_capped else 'not capped'} "
            f"({self.no_rasterizer_fps:.0f} FPS with no rasterizer); {'textured' if self.is_textured else 'plain'} "
            f"({self.colours_left_share:.0%} of its colours left, "
            f"{self.recoloured_share:.0%} recoloured, and {self.recoloured_by_itself_share:.0%} by itself); "
            f"load {self.load:.1f}"
        )


@dataclass(frozen=True)
class _Run:
    frames_ms: list[float]
    screenshot: Image.Image


def _frames_ms(hud_folder):
    with contextlib.suppress(FileNotFoundError):
        # Each new context empties the file, which leaves null bytes before what an older one writes.
        lines = (hud_folder / "frametime_(ms)").read_text().replace("\0", "").split("\n")
        return [float(line) for line in lines[:-1]]
    return []


def _cache(program, side, folder):
    """Return a side's shader cache. Mesa would give one side the code that it had compiled for another."""
    return folder / "caches" / program.name / ("system" if side in ("no-rasterizer", "one-thread") else side)


def _run(program, side, folder, display, seconds):
    """Run the program until it has done its steady work for so long."""
    home = folder / "homes" / program.name
    with tempfile.TemporaryDirectory() as hud_folder, (folder / "last.log").open("w") as log:
        variables = program.prepare(home) | _SIDES[side]
        variables |= {
            "DISPLAY": display,
            "WAYLAND_DISPLAY": "",
            "vblank_mode": "0",
            "MESA_SHADER_CACHE_DIR": str(_cache(program, side, folder)),
            "GALLIUM_HUD": "frametime",
            "GALLIUM_HUD_PERIOD": "0",
            "GALLIUM_HUD_VISIBLE": "false",
            "GALLIUM_HUD_DUMP_DIR": hud_folder,
        }
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        child = children.start(program.words, cwd=home, env=os.environ | variables, **streams)
        try:
            frames_ms, deadline = [], time.monotonic() + _LIMIT_SECONDS
            while len(frames_ms) < _MIN_FRAMES or sum(frames_ms) < 1000 * seconds:
                if child.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{program.name} did not reach its work under {side}. See {log.name}.")
                time.sleep(0.2)
                frames_ms = _frames_ms(Path(hud_folder))[program.loading_frames :]
            return _Run(frames_ms, ImageGrab.grab(xdisplay=display))
        finally:
            children.stop(child, grace_seconds=2)


def _fps(frames_ms):
    return 1000 / statistics.fmean(frames_ms)


def _change_percent(program, before, after):
    count = min(len(before.frames_ms), len(after.frames_ms)) if program.steps_by_frame else None
    return 100 * (_fps(after.frames_ms[:count]) / _fps(before.frames_ms[:count]) - 1)


def _recoloured_share(first, second):
    """Return the share of pixels that must change colour to turn one picture into the other, if they may move."""
    histograms = [
        np.histogramdd(np.asarray(picture).reshape(-1, 3), bins=4, range=[(0, 256)] * 3, density=True)[0]
        for picture in (first, second)
    ]
    return float(np.abs(histograms[0] - histograms[1]).sum() / (2 * histograms[0].sum()))


def establish(program, folder, display, rounds, seconds):
    """Return the program's truth, and save its screenshots. It takes at least two rounds."""

    def run(side):
        if side in ("system", "narrow") and not _cache(program, side, folder).exists():
            _run(program, side, folder, display, seconds)  # which compiles its shaders
        return _run(program, side, folder, display, seconds)

    runs = {side: [] for side in (MILDLY_SLOWER[0], "system", MILDLY_SLOWER[1])}
    for number in range(rounds):
        for side in reversed(runs) if number % 2 else runs:
            runs[side].append(run(side))
    systems = runs["system"]
    softpipe, untextured, unrasterized = map(run, ("softpipe", "no-textures", "no-rasterizer"))

    window = systems[0].screenshot.getbbox()  # the screen around it is black
    first, second, plain = (one.screenshot.crop(window) for one in (*systems[:2], untextured))
    first.save(folder / f"{program.name}.png")
    plain.save(folder / f"{program.name}-no-textures.png")
    return Truth(
        command=program.command,
        fps=statistics.median(_fps(system.frames_ms) for system in systems),
        changes_percent={
            **{
                side: [_change_percent(program, *pair) for pair in zip(systems, runs[side], strict=True)]
                for side in MILDLY_SLOWER
            },
            "softpipe": [_change_percent(program, system, softpipe) for system in systems],
        },
        no_rasterizer_fps=_fps(unrasterized.frames_ms),
        colours_left_share=len(plain.getcolors(2**24)) / len(first.getcolors(2**24)),
        recoloured_share=_recoloured_share(first, plain),
        recoloured_by_itself_share=_recoloured_share(first, second),
        load=os.getloadavg()[0],
    )
