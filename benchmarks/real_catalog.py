"""Real GL programs from Debian 12, with the settings and media that let them work with no input, sound or network."""

import math
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import imageio_ffmpeg
from PIL import Image


@dataclass(frozen=True)
class RealProgram:
    name: str
    engine: str
    package: str
    command: str  # it runs in the program's own home folder
    settings: Mapping[str, str] = field(default_factory=dict)  # text files in that folder
    make_media: Callable[[Path], None] | None = None
    loading_frames: int = 5  # before its steady work
    steps_by_frame: bool = False  # its animation goes by frames, so a faster driver gets further

    def prepare(self, home: Path) -> dict[str, str]:
        """Write the program's settings and media, and return its variables."""
        home.mkdir(parents=True, exist_ok=True)
        for name, text in self.settings.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        if self.make_media:
            self.make_media(home)
        return {
            "HOME": str(home),
            "XDG_CONFIG_HOME": str(home / ".config"),
            "XDG_DATA_HOME": str(home / ".local/share"),
            "SDL_AUDIODRIVER": "dummy",
            "ALSOFT_DRIVERS": "null",
        }

    @property
    def words(self) -> list[str]:
        return shlex.split(self.command)


def _video(home: Path) -> None:
    if not (home / "clip.mp4").exists():
        source = ["-f", "lavfi", "-i", "testsrc2=size=256x144:rate=30:duration=10"]
        subprocess.run(
            [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *source, home / "clip.mp4"], check=True
        )


def _model(home: Path) -> None:
    """Write a textured torus, and a camera path that circles it in 8 s."""
    bands = [Image.linear_gradient("L"), Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 30)]
    Image.merge("RGB", [*bands, Image.radial_gradient("L")]).save(home / "torus.png")
    (home / "torus.mtl").write_text("newmtl skin\nKd 1 1 1\nKa 0.5 0.5 0.5\nmap_Kd torus.png\n")
    lines, count = ["mtllib torus.mtl", "usemtl skin"], 48
    for ring in range(count + 1):
        for step in range(count + 1):
            around, across = math.tau * ring / count, math.tau * step / count
            radius = 2 + math.cos(across)
            lines.append(f"v {radius * math.cos(around)} {radius * math.sin(around)} {math.sin(across)}")
            lines.append(f"vt {4 * ring / count} {2 * step / count}")
            if ring and step:
                last = ring * (count + 1) + step + 1
                corners = (last - count - 2, last - 1, last, last - count - 1)
                lines.append("f " + " ".join(f"{corner}/{corner}" for corner in corners))
    (home / "torus.obj").write_text("\n".join(lines) + "\n")
    with (home / "orbit.path").open("w") as path:
        for step in range(65):  # a time, a position and a quaternion
            angle = math.tau * step / 64
            position = (10 * math.sin(angle), 0, 10 * math.cos(angle))
            print(step / 8, *position, 0, math.sin(angle / 2), 0, math.cos(angle / 2), file=path)


def _cartridge(home: Path) -> None:
    """Write a Game Boy program that scrolls a pattern."""
    code = bytes.fromhex(
        "f3 af e040"  # turn off interrupts and the screen
        "210080 7d ac 22 7c fea0 20f8"  # fill video memory
        "3ee4 e047 3e91 e040"  # set the palette, and turn on the screen
        "f044 fe90 20fa f043 3c e043"  # wait for the last line, and scroll
        "f044 fe90 28fa 18ed"  # wait for that line to end, and repeat
    )
    entry = bytes.fromhex("00 c35001").ljust(0x50, b"\0")
    (home / "scroll.gb").write_bytes((bytes(0x100) + entry + code).ljust(0x8000, b"\0"))


def _pony_options(home: Path) -> None:
    text = Path("/usr/share/games/pink-pony/pony.options").read_text()
    for name, value in {"width": 400, "height": 300, "fsaa_samples": 0}.items():
        text = re.sub(rf"(?m)^{name} = \d+", f"{name} = {value}", text)
    (home / ".config").mkdir(exist_ok=True)
    (home / ".config/pony.options").write_text(text)


_STELLARIUM = """\
[main]
version = 0.22.2
[video]
fullscreen = false
screen_w = 480
screen_h = 360
minimum_fps = 10000
[init_location]
location = Paris, Western Europe
landscape_name = guereins
[navigation]
startup_time_mode = preset
preset_sky_time = 2451545.0
[plugins_load_at_startup]
Exoplanets = false
MeteorShowers = false
Novae = false
Oculars = false
Satellites = false
SolarSystemEditor = false
"""

PROGRAMS = [
    RealProgram(
        "neverball",
        "SDL 2",
        "neverball",
        "/usr/games/neverball",
        {".neverball/neverballrc": "fullscreen 0\nwidth 400\nheight 300\n"},
    ),
    RealProgram(
        "mpv",
        "its own, on EGL",
        "mpv",
        "mpv --no-config --no-audio --ytdl=no --vo=gpu --gpu-sw --scale=ewa_lanczos"
        " --geometry=320x180 --untimed --loop clip.mp4",
        make_media=_video,
        steps_by_frame=True,
    ),
    RealProgram("stellarium", "Qt 5", "stellarium", "stellarium", {".stellarium/config.ini": _STELLARIUM}),
    RealProgram("gtk4-demo", "GTK 4", "gtk-4-examples", "gtk4-demo --run=gears"),
    RealProgram(
        "mednafen",
        "an emulator, on SDL 2",
        "mednafen",
        "/usr/games/mednafen -sound 0 -force_module gb -gb.xscale 3 -gb.yscale 3 -gb.shader goat scroll.gb",
        make_media=_cartridge,
    ),
    RealProgram(
        "openarena",
        "id Tech 3",
        "openarena",
        "/usr/games/openarena +set net_enabled 0 +set s_initsound 0 +set r_fullscreen 0 +set r_mode -1"
        " +set cl_renderer opengl1"
        " +set r_customwidth 400 +set r_customheight 300 +set com_hunkMegs 256 +set timedemo 1 +demo demo088-test1",
        loading_frames=60,
        steps_by_frame=True,
    ),
    RealProgram(
        "minetest",
        "Irrlicht",
        "minetest",
        "/usr/games/minetest",
        {
            ".minetest/minetest.conf": "screen_w = 640\nscreen_h = 480\nautosave_screensize = false\n"
            "fps_max = 1000\nfps_max_unfocused = 1000\n"
            "update_information_url =\nupdate_last_checked = disabled\nserverlist_url =\ncontentdb_url =\n"
        },
    ),
    RealProgram("love", "LÖVE", "love", "love"),
    RealProgram(
        "osgviewer",
        "OpenSceneGraph",
        "openscenegraph",
        "osgviewer --window 0 0 480 360 -O noRotation -p orbit.path torus.obj",
        make_media=_model,
    ),
    RealProgram(
        "atunnel",
        "XScreenSaver",
        "xscreensaver-gl",
        "/usr/libexec/xscreensaver/atunnel -geometry 640x480 -delay 0",
        steps_by_frame=True,
    ),
    RealProgram(
        "lattice",
        "Really Slick Screensavers",
        "rss-glx",
        "/usr/libexec/xscreensaver/lattice --vsync 0 --maxfps 0 --industrial --drawdepth 3",
    ),
    RealProgram(
        "torus-trooper",
        "SDL 1.2, in D",
        "torus-trooper",
        "/usr/games/torus-trooper -window -nosound -res 400 300",
    ),
    RealProgram("billard-gl", "GLUT", "billard-gl", "/usr/games/billard-gl", loading_frames=40),
    RealProgram("pink-pony", "GLFW", "pink-pony", "/usr/games/pink-pony", make_media=_pony_options),
]
