"""The program that opens docs/library.md is the one in examples/, and does what the page says."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

from tests import videos
from tests.commands import ROOT, environment


@pytest.mark.parametrize("name", ["ripple.cl", "ripple.glsl", "ripple.py", "reaction.py"])
def test_the_page_shows_the_file(name):
    source = (ROOT / "examples" / name).read_text("utf-8")
    after_docstring = source.split('"""', 2)[-1].strip()
    assert after_docstring in (ROOT / "docs/library.md").read_text("utf-8")


@pytest.mark.slow
def test_it_records_a_moving_wave(tmp_path):
    command = [sys.executable, ROOT / "examples/ripple.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)
    first_point = [float(number) for number in re.search(r"\[(.*)\]", printed)[1].split()]
    assert first_point == pytest.approx([-1, 0.8 * math.sin(-6 * 59 / 30)], abs=1e-4)
    frames = videos.frames(tmp_path / "ripple.mp4")
    assert frames.shape == (60, 360, 640, 3)
    assert 0.002 < (frames[-1, ..., 0] > 100).mean() < 0.05
    assert np.abs(frames[0] - frames[-1]).max() > 100
