"""A scene in its worker, under the real drivers."""

import io
import math

import pytest
from msgspec.structs import replace
from PIL import Image, ImageChops

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments
from interop.gate.results.run import Setup
from interop.gate.targets.contract import Purpose
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.scene import process
from interop.gate.targets.scene.pinned import pinned
from interop.gate.targets.scene.target import SceneTarget

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inspection():
    driver = process.identify(Driver(Profile(), Setup(display="egl"), 120))
    target = SceneTarget(pinned("mandelbrot", driver.environment, (128, 72), 4))
    return experiments.inspect(target, [driver], math.inf, traced=True)


def test_under_one_driver_the_inspection_holds_all_that_a_later_cause_needs(inspection):
    (found,) = inspection.measurements
    assert (found.status, found.workload.lap_frames) == ("pass", 4)
    assert [picture.frame for picture in found.pictures] == [0, 2, 4]
    assert found.stages["compute"].device_ms > 0
    assert set(found.alone_ms) == {"compute", "draw"}
    assert {part.kind for part in found.parts} == {"kernel", "shader"}
    assert [set(hand_over.stage_ms) for hand_over in found.sweep] == [{"acquire", "release"}] * 4
    assert {span.track for span in inspection.spans} == {"host", "OpenCL", "GL"}


def test_timed_rounds_must_end_in_the_picture_that_was_verified(inspection):
    (inspected,) = inspection.measurements
    moved = io.BytesIO()
    ImageChops.offset(Image.open(io.BytesIO(inspected.picture_png)), 9).save(moved, "PNG")
    with inspection.target.start(inspection.drivers[0], Purpose.TIMING) as running:
        running.start_up()
        assert [len(running.advance(frames).frame_ms) for frames in (3, 5)] == [3, 5]
        running.confirm(inspected)
        with pytest.raises(DriverError, match="another picture"):
            running.confirm(replace(inspected, picture_png=moved.getvalue()))
