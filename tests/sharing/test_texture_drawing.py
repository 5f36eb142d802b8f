import numpy as np
import pytest

from interop import UsageError
from interop.video import stills


def drawn(bridge, values, dtype, *options, size=(4, 2), **named):
    target = bridge.gl.simple_framebuffer(size)
    texture = bridge.texture((values.shape[1], values.shape[0]), values.shape[2], dtype=dtype)
    texture.gl.write(values.astype({"f1": "u1"}.get(dtype, dtype)))
    texture.draw(target, *options, **named)
    return stills.pixels(target).tolist()


@pytest.mark.parametrize("dtype", ["f4", "i4", "u1"])
def test_a_range_runs_through_a_colour_map_with_the_first_row_at_the_bottom(bridge, dtype):
    values = np.zeros((2, 2, 4))
    values[..., 2] = [[0, 10], [20, 99]]
    black, red, purple, blue = [0, 0, 0], [255, 0, 0], [128, 0, 128], [0, 0, 255]
    got = drawn(bridge, values, dtype, [(1, 0, 0), (0, 0, 1)], (0, 20), channel=2)
    assert np.abs(np.subtract(got, [[black, blue, blue, black], [black, red, purple, black]])).max() <= 1


@pytest.mark.parametrize(
    ("name", "top"),
    [
        ("jet", "800000"),
        ("RdBu", "053061"),
        ("RdBu_r", "67001f"),
        ("coolwarm", "b40426"),
        ("gray_r", "000000"),
    ],
)
def test_maps_have_matplotlibs_names(bridge, caplog, name, top):
    ((got,),) = drawn(bridge, np.ones((1, 1, 1)), "f4", name, size=(1, 1))
    assert got == pytest.approx(list(bytes.fromhex(top)), abs=1)
    assert caplog.text == ""


def test_colours_are_shown_as_they_are_and_maps_have_names(bridge):
    assert drawn(bridge, np.array([[[10, 20, 30, 40]]]), "f1", size=(1, 1)) == [[[10, 20, 30]]]
    assert drawn(bridge, np.ones((1, 1, 1)), "f4", "viridis", size=(1, 1)) == [[[0xFD, 0xE7, 0x25]]]
    with pytest.raises(UsageError, match="such as magma"):
        drawn(bridge, np.ones((1, 1, 1)), "f4", "mamga")
    with pytest.raises(UsageError, match="two different"):
        drawn(bridge, np.ones((1, 1, 1)), "f4", "gray", (1, 1))
