"""What a bridge does whichever transport it has."""

import moderngl
import pyopencl as cl
import pytest

import interop
from interop.sharing import round_trip
from interop.sharing.bridge import TRANSPORTS, Selection
from interop.sharing.formats import ImageKind
from interop.sharing.transports.copying import Copy

pytestmark = pytest.mark.usefixtures("no_screen")


class LosesArrays(Copy):
    """A fault-injecting transport, which gives GL nothing of what a kernel wrote to a texture array."""

    name = "loses-arrays"

    def deliver(self, storages):
        super().deliver([item for item in storages if ImageKind.of(item.gl) is not ImageKind.TEXTURE_ARRAY])


def test_only_a_kind_of_image_that_arrives_wrong_falls_back_to_copy(bridge, monkeypatch):
    monkeypatch.setitem(TRANSPORTS, LosesArrays.name, LosesArrays)
    with interop.Bridge(bridge.gl, Selection(bridge.device, "copy", LosesArrays.name)) as faulty:
        images = [faulty.texture_array((2, 2, 2)), faulty.texture3d((2, 2, 2)), faulty.renderbuffer((2, 2))]
        assert [image.transport for image in images] == ["copy", "loses-arrays", "loses-arrays"]
        assert faulty.live_objects == images


def test_a_closed_bridges_queue_is_refused_and_the_callers_own_only_warns(bridge):
    with interop.Bridge(bridge.gl, bridge.selection) as other:
        queue = other.queue
    with pytest.raises(interop.UsageError, match="closed"):
        cl.enqueue_marker(queue)
    with cl.CommandQueue(bridge.context) as own:
        pass
    with pytest.warns(cl.CommandQueueUsedAfterExit):
        cl.enqueue_marker(own)


def test_two_bridges_take_turns_and_keep_their_objects_apart(bridge):
    with interop.Bridge.headless(display="virtual") as other:
        theirs = other.buffer(4)
        with pytest.raises(interop.UsageError, match="another bridge"), bridge.acquire(theirs):
            pass
        with pytest.raises(interop.UsageError, match="another GL context"):
            bridge.share(theirs.gl)
        assert round_trip.through_buffer(bridge).passed
        assert round_trip.through_buffer(other).passed
    assert bridge.gl.buffer(b"back").read() == b"back"
    for name in ("gl", "queue", "context", "device"):
        with pytest.raises(interop.UsageError, match="closed"):
            getattr(other, name)


def test_what_cannot_be_shared_is_refused(bridge):
    gl = bridge.gl
    released = gl.buffer(reserve=4)
    released.release()
    for attempt, words in [
        (lambda: bridge.buffer(0), "holds 1 to"),
        (lambda: bridge.buffer(2**40), "holds 1 to"),
        (lambda: bridge.buffer(4, access="rw"), "read-write"),
        (lambda: bridge.texture((4, 4), 3), "3 components"),
        (lambda: bridge.texture((4, 4), dtype="f8"), "dtype"),
        (lambda: bridge.texture((0, 4)), "pixels a side"),
        (lambda: bridge.share(gl.depth_texture((4, 4))), "depth"),
        (lambda: bridge.share(gl.texture_cube((4, 4), 4)), "TextureCube"),
        (lambda: bridge.share(released), "released"),
        (lambda: bridge.acquire(gl.buffer(reserve=4)).__enter__(), "not Buffer"),
    ]:
        with pytest.raises(interop.UsageError, match=words):
            attempt()


def test_a_buffer_reallocated_behind_the_bridges_back_is_noticed(bridge):
    shared = bridge.share(bridge.gl.buffer(reserve=16))
    moderngl.Buffer.orphan(shared.gl, 8)
    with pytest.raises(interop.UsageError, match="reallocated"), bridge.acquire(shared):
        pass


def test_two_virtual_bridges_may_close_in_any_order():
    first, second = (interop.Bridge.headless(display="virtual") for _ in range(2))
    with pytest.raises(interop.UsageError, match="not current"):
        interop.Bridge.attach(first.gl)
    first.close()
    assert round_trip.through_buffer(second).passed
    second.close()
