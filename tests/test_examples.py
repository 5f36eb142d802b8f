"""The examples. Most run from the built wheel, away from the checkout."""

import base64
import json
import re
import shutil
import subprocess
import sys
import zipfile

import imageio.v3 as imageio
import numpy as np
import pytest

from tests import tools, videos
from tests.cli import in_process
from tests.commands import ROOT, environment


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    tools.require(modules=["hatchling", "ziglang"] if sys.platform == "linux" else ["hatchling"])
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def start(site, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "my examples")

    def start(*arguments, **variables):
        options = {
            "cwd": tmp_path / "my examples",
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }
        return subprocess.Popen(
            [sys.executable, *arguments], env=environment(PYTHONPATH=site, **variables), **options
        )

    return start


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0, text
    return text


@pytest.mark.slow
def test_the_wheel_is_what_runs_and_is_complete(start, site):
    assert output(start("-c", "import interop; print(interop.__file__)")).startswith(str(site))
    for folder in ("kernels", "shaders"):
        shipped, checked_out = (
            {file.relative_to(root) for file in (root / folder).rglob("*.*")}
            for root in (site / "interop", ROOT)
        )
        assert shipped == checked_out
    assert (site / "interop/py.typed").exists()
    assert (site / "interop/gate/targets/program/libinterop-probe.so").exists() == (sys.platform == "linux")


@pytest.mark.slow
def test_ping_pong(start):
    # 100 × 0.999²⁰⁰ is left, and the middle of a binomial of 400 holds 1 / √(200π) of it.
    assert re.search(r"81\.8[67] of 100 left, at most 3\.26", output(start("ping_pong.py")))


@pytest.mark.slow
def test_filter_window(start, desktop):
    with start("filter_window.py", **desktop.variables) as process:
        try:
            window = desktop.window(process, "Edges")
            for width, height in [(640, 400), (901, 555), (200, 150)]:
                window.xdotool("windowsize", window.id, width, height)
                window.shows(
                    lambda picture, shape=(height, width, 3): (
                        picture.shape == shape
                        and 0.02 < (picture.max(axis=2) > 128).mean() < 0.6
                        and picture[: shape[0] // 4, -shape[1] // 4 :].max() > 128
                    )
                )
            window.xdotool("keydown", "Escape")
            output(process)
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("window", ["glfw", "pyglet", "headless --backend egl"])
def test_existing_program(start, desktop, tmp_path, window):
    tools.require(modules=["moderngl_window"])
    output(start("existing_program.py", "--window", *window.split(), **desktop.variables))
    frames = videos.frames(tmp_path / "my examples/flower.mp4")
    assert frames.shape == (90, 360, 640, 3)
    assert 0.01 < (frames[-1, ..., 0] > 100).mean() < 0.3
    assert np.abs(frames[0] - frames[-1]).max() > 100


@pytest.mark.slow
def test_attractor(start, tmp_path):
    arguments = (
        "attractor.py:points=5000",
        "--size",
        "160x90",
        "--frames",
        "20",
        "--record",
        "a.mp4",
        "--screenshot",
        "a.png",
    )
    output(start("-m", "interop", "run", *arguments))
    assert len(videos.frames(tmp_path / "my examples/a.mp4")) == 20
    assert imageio.imread(tmp_path / "my examples/a.png").std() > 20
    assert "1 pass" in output(
        start("-m", "interop", "verify", "--scene", "attractor.py", "--only", "scenes/")
    )


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["reaction.py", "fluid.py", "volume.py"])
def test_a_scene_draws_a_moving_picture(tmp_path, scene):
    options = ("--size", "160x90", "--frames", 30, "--record", tmp_path / "a.mp4", "--verify")
    done = in_process.interop("run", ROOT / "examples" / scene, *options)
    assert done.returncode == 0, done.stderr
    frames = videos.frames(tmp_path / "a.mp4")
    assert frames[-1].std() > 8
    assert np.abs(frames[-1] - frames[5]).max() > 80
    assert ("pass: divergence" in done.stdout) == (scene == "fluid.py")


@pytest.mark.slow
def test_the_fluids_check_fails_with_no_pressure():
    done = in_process.interop("run", f"{ROOT}/examples/fluid.py:sweeps=0", "--size", "64x64", "--verify")
    assert "wrong-result: divergence" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "title"), [("qt_widget.py", "Two sources"), ("pyopengl_program.py", "Spiral")]
)
def test_a_toolkits_window_moves(start, desktop, script, title):
    tools.require(modules=["PySide6", "OpenGL"])
    with start(script, **desktop.variables) as process:
        try:
            window = desktop.window(process, title)
            window.shows_other_than(
                window.shows(lambda picture: (np.ptp(picture, axis=2) > 60).mean() > 0.03)
            )
            window.xdotool("keydown", "Escape")
            assert "Traceback" not in output(process)
        finally:
            process.kill()


@pytest.mark.slow
def test_the_notebook(start, tmp_path):
    tools.require(modules=["nbclient", "ipykernel", "anywidget"])
    output(start("-c", "from nbclient.cli import main; main()", "notebook.ipynb", "--inplace"))
    cells = json.loads((tmp_path / "my examples/notebook.ipynb").read_text())["cells"]
    galaxies, ring, own, live = (cell["outputs"][-1] for cell in cells if cell["cell_type"] == "code")
    for result in (galaxies, own):
        assert imageio.imread(base64.b64decode(result["data"]["image/png"])).std() > 15
    assert "still 1.000" in "".join(ring["text"])
    assert "application/vnd.jupyter.widget-view+json" in live["data"]
    assert len(videos.frames(tmp_path / "my examples/rings.gif")) in (30, 60)
