"""Pictures that OpenCL finishes on a CPU, and the GPU's way of splatting, which a CPU is made to take."""

import numpy as np
import pytest

from interop.demo.app.loop import FrameLoop
from interop.demo.render import splatter
from interop.demo.scenes.catalog import choose
from interop.sharing.cl import quirks
from interop.video import stills

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("spec", ["nbody:bodies=300,tracers=7000", "simplegl:mesh=90"]),
]


def picture_and_reference(loop, size):
    loop.resize(size)
    loop.frame()
    return stills.pixels(loop.canvas), 255 * loop.scene.expected_picture(loop.camera.view(loop.canvas))


@pytest.fixture
def on_cpu(bridge):
    if not splatter.uses_bands(bridge.device):
        pytest.skip("the OpenCL device is no CPU")


@pytest.mark.parametrize("narrow", [False, True])
def test_bands_draw_the_reference_at_any_size(bridge, on_cpu, monkeypatch, spec, narrow):
    if narrow:
        monkeypatch.setattr(quirks, "breaks_wide_vectors", lambda device: True)
    with FrameLoop(bridge, choose(f"{spec},renderer=splat"), (64, 36), fps=4) as loop:
        assert loop.scene.workload_version == (4 if spec.startswith("nbody") else 2)
        for size in [(320, 180), (191, 107), (48, 131), (33, 3)]:
            got, expected = picture_and_reference(loop, size)
            assert expected.std() > 2
            # The reference leaves out a star whose centre is just outside the picture.
            assert np.quantile(np.abs(got - expected), 0.99) < 1.5


def test_the_number_of_bands_changes_no_pixel(bridge, on_cpu, monkeypatch, spec):
    with FrameLoop(bridge, choose(f"{spec},renderer=splat"), (160, 90), fps=4) as loop:
        loop.frame()
        loop.camera.zoom_by(3)  # so that points cross every edge
        pictures = []
        for count in (1, 100):
            monkeypatch.setattr(splatter, "_BANDS_PER_CORE", count)
            loop.frame(advance=False)
            pictures.append(stills.pixels(loop.canvas))
    assert pictures[0].std() > 8
    assert (pictures[0] == pictures[1]).all()


def test_atomics_draw_the_reference(bridge, monkeypatch, spec):
    monkeypatch.setattr(splatter, "uses_bands", lambda device: False)
    with FrameLoop(bridge, choose(f"{spec},renderer=splat"), (64, 36), fps=4) as loop:
        assert loop.scene.workload_version == (4 if spec.startswith("nbody") else 2)
        got, expected = picture_and_reference(loop, (191, 107))
    assert (np.abs(got - expected) > 6).mean() < 0.02
