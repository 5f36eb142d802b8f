"""What `run` writes for a talk: other formats, captions, logs and numbered snapshots."""

import csv
import signal

import imageio.v3 as imageio
import numpy as np
import pytest

from tests import videos
from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused, start, until

SMALL = ("--size", "160x90", "--fps", 5)
GALAXIES = ("run", "nbody", "--bodies", 300, "--tracers", 3000, *SMALL)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_every_format_holds_the_same_frames(tmp_path):
    for name in ("100%d_{frame}.png", "a.gif", "a.webm"):
        interop_json("run", "mandelbrot", *SMALL, "--frames", 4, "--record", name, cwd=tmp_path)
    names = [f"100%d_0000{number}.png" for number in range(1, 5)]
    assert sorted(file.name for file in tmp_path.iterdir()) == [*names, "a.gif", "a.webm"]
    exact = np.array([imageio.imread(tmp_path / name) for name in names], int)
    interop_json("run", "mandelbrot", *SMALL, "--frames", 4, "--screenshot", "last.png", cwd=tmp_path)
    assert (exact[-1] == imageio.imread(tmp_path / "last.png")).all()
    for name in ("a.gif", "a.webm"):
        assert np.abs(videos.frames(tmp_path / name) - exact).mean() < 4


@pytest.mark.slow
def test_two_parts_join_without_a_jump(tmp_path):
    shot = ("--camera", "fly-by", "--view", "azimuth=50", "--pace", 2)
    shot += ("--trails", "--caption", "{frame}: {time}")
    whole = ("--frames", 6, "--record", "whole_{frame}.png", "--save", "s_{frame}.npz", "--save-every", 3)
    interop_json(*GALAXIES, *shot, *whole, "--log", "whole.csv", "--energy", cwd=tmp_path)
    assert sorted(file.name for file in tmp_path.glob("*.npz")) == ["s_00003.npz", "s_00006.npz"]
    rest = ("--frames", 3, "--record", "rest_{frame}.png", "--log", "whole.csv", "--energy", *shot[-3:])
    whole_log = rows(tmp_path / "whole.csv")
    result = interop_json("run", "nbody", "--load", "s_00003.npz", *SMALL, *rest, cwd=tmp_path)
    for number in (4, 5, 6):
        first, second = (imageio.imread(tmp_path / f"{part}_0000{number}.png") for part in ("whole", "rest"))
        assert np.abs(first.astype(int) - second).max() <= 1
    logged = rows(tmp_path / "whole.csv")
    assert logged == whole_log
    assert (logged[-1]["frame"], float(logged[-1]["time"])) == ("6", pytest.approx(6 * 7.5 * 2 / 5))
    assert float(logged[-1]["energy"]) == pytest.approx(result["energy_end"])


@pytest.mark.slow
def test_an_interrupted_run_keeps_its_log_and_its_snapshots(tmp_path):
    saving = ("--save", "s_{frame}.npz", "--save-every", 2, "--log", "a.csv")
    (tmp_path / "a.png").write_text("old")
    with start(*GALAXIES, "--frames", 10**6, *saving, "--screenshot", "a.png", cwd=tmp_path) as process:
        until((tmp_path / "s_00004.npz").exists)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert (tmp_path / "a.png").read_text() == "old"
    assert imageio.imread(tmp_path / "a.partial.png").shape == (90, 160, 3)
    last = max(tmp_path.glob("s_*.npz"))
    assert [row["frame"] for row in rows(tmp_path / "a.csv")] == [
        str(n + 1) for n in range(int(last.stem[2:]))
    ]


@pytest.mark.slow
def test_a_scenes_own_columns_are_logged_as_text_and_numbers(tmp_path):
    (tmp_path / "own.py").write_text(
        "import interop\n"
        "class Own(interop.Scene):\n"
        "    def step(self, frame): self.square = frame.number**2\n"
        "    def draw(self, view): view.target.clear()\n"
        "    def log_values(self): return {'=n, squared': self.square}\n"
    )
    interop_json("run", "own.py", *SMALL, "--frames", 3, "--log", "a.csv", cwd=tmp_path)
    assert (tmp_path / "a.csv").read_text() == 'frame,time,"\'=n, squared"\n1,0.2,0\n2,0.4,1\n3,0.6,4\n'


@pytest.mark.slow
def test_a_failing_step_fails_the_run_and_keeps_its_frames_beside_the_earlier_files(tmp_path):
    (tmp_path / "own.py").write_text(
        "import interop\n"
        "class Own(interop.Scene):\n"
        "    def step(self, frame): 1 / (3 - frame.number)\n"
        "    def draw(self, view): view.target.clear(1, 1, 1)\n"
    )
    for name in ("a.gif", "a.csv"):
        (tmp_path / name).write_text("old")
    done = interop("run", "own.py", *SMALL, "--record", "a.gif", "--log", "a.csv", cwd=tmp_path)
    assert_refused(done, 2, "own.py:3")
    assert "a.partial.gif" in done.stderr
    assert len(videos.frames(tmp_path / "a.partial.gif")) == len(rows(tmp_path / "a.csv")) == 3
    assert (tmp_path / "a.gif").read_text() == (tmp_path / "a.earlier.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--record", "a.png"], "{frame}"),
        (["--record", "a.gif", "--fps", 60], "at most 50"),
        (["--record", "a.webm", "--encoder", "h264_nvenc"], ".mp4"),
        (["--record", "a_{frame}.png", "--screenshot", "a_00002.png"], "write over"),
        (["--record", "a.mp4", "--caption", "\N{CJK UNIFIED IDEOGRAPH-661F}"], "cannot draw"),
        (["--record", "a.mp4", "--caption", "x" * 301], "300"),
        (["--record", "a.mp4", "--view", "zoom=-1"], "zoom"),
        (["--record", "a.mp4", "--camera", "none.toml"], "none.toml"),
        (["--record", "a.mp4", "--pace", 0], "--pace"),
        (["--log", "b.csv", "--load", "b.csv"], "also"),
        (["--serve", "--port", 70000], "--port"),
    ],
)
def test_a_bad_flag_is_refused_before_any_work(tmp_path, flags, words):
    done = interop("run", "nbody", *flags, cwd=tmp_path)
    assert_refused(done, 2, words)
    assert "OpenCL" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_mistyped_field_of_a_caption_is_warned_of(tmp_path):
    flags = ("--screenshot", "a.png", "--caption", "{tiem} of {frame}, x_{0}")
    (warning,) = interop_json("run", "simplegl", "--mesh", 8, *SMALL, *flags, cwd=tmp_path)["warnings"]
    assert "{tiem}" in warning
