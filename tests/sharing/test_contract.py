"""One suite for every transport. What depends on the window system runs on both EGL and GLX.

A transport that this machine lacks is skipped, unless INTEROP_TEST_REQUIRE lists it as transport/display.
"""

import contextlib
import os
import threading
from pathlib import Path

import moderngl
import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from pyopencl import enqueue_nd_range_kernel

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.scenes.catalog import choose
from interop.demo.scenes.specs import BUILT_IN
from interop.sharing import round_trip
from interop.sharing.bridge import TRANSPORTS
from interop.sharing.cl import quirks
from interop.sharing.gl import enums as GL
from interop.system import sources
from interop.video import stills

KERNELS = Path(__file__).with_name("kernels.cl")
REQUIRED = os.environ.get("INTEROP_TEST_REQUIRE", "copy/egl copy/virtual").split()
PASS_THROUGH = "#version 330\nin uint given; flat out uint seen; void main() { seen = given; }"
COVER = "#version 330\nvoid main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }"
GRADIENT = "#version 330\nout vec4 c; void main() { c = vec4(floor(gl_FragCoord.xy) * 2, 100, 200) / 255; }"
SAMPLE = "#version 330\nuniform sampler2D t; out vec4 c; void main() { c = texelFetch(t, ivec2(gl_FragCoord.xy), 0); }"


on_each_binding = pytest.mark.parametrize(
    "bridge", [f"{name}/{display}" for name in TRANSPORTS for display in ("egl", "virtual")], indirect=True
)


@pytest.fixture(scope="module", params=[f"{name}/auto" for name in TRANSPORTS])
def bridge(request):
    transport, display = request.param.split("/")
    try:
        bridge = interop.Bridge.headless(transport=transport, display=display)
    except interop.MachineError as error:
        if any(required.startswith(request.param.removesuffix("auto")) for required in REQUIRED):
            raise
        pytest.skip(str(error).splitlines()[0][:160])
    with bridge:
        assert bridge.transport == transport
        yield bridge


@pytest.fixture(scope="module")
def kernels(bridge):
    return bridge.program(KERNELS)


@pytest.fixture(scope="module")
def image_kernels(bridge):
    return bridge.program(sources.kernel("image_kinds"))


def words(shared):
    return np.frombuffer(shared.gl.read(), np.uint32)


def seen_by_vertex_stage(gl, buffer):
    array = gl.vertex_array(gl.program(vertex_shader=PASS_THROUGH, varyings=["seen"]), buffer, "given")
    seen = gl.buffer(reserve=buffer.size)
    array.transform(seen, moderngl.POINTS)
    return np.frombuffer(seen.read(), np.uint32)


def test_new_objects_hold_zeros_and_name_their_transport(bridge):
    buffer, texture = bridge.buffer(1001), bridge.texture((5, 3))
    assert buffer.gl.read() == bytes(1001)
    assert texture.gl.read() == bytes(60)
    assert (buffer.transport, texture.transport) == (bridge.transport, bridge.texture_transport)
    assert texture.transport == ("copy" if bridge.transport == "mapped" else bridge.transport)
    assert (type(buffer.gl), type(texture.gl)) == (moderngl.Buffer, moderngl.Texture)
    assert (type(buffer), type(texture)) == (interop.SharedBuffer, interop.SharedTexture)
    assert (buffer.cl.size, texture.cl.shape) == (1001, (5, 3))


def test_every_frame_reaches_the_vertex_stage(bridge, kernels):
    shared = bridge.buffer(4 * 999, access="write")
    for frame in range(3):
        with bridge.acquire(shared):
            kernels.count_from(bridge.queue, (999,), None, shared.cl, np.uint32(frame * 1000))
        assert (seen_by_vertex_stage(bridge.gl, shared.gl) == frame * 1000 + np.arange(999)).all()


def test_both_sides_take_turns_on_the_same_contents(bridge, kernels):
    shared = bridge.buffer(4 * 64)
    shared.gl.write(np.arange(64, dtype=np.uint32))
    kernels.add.set_args(shared.cl, np.uint32(10))
    for _ in range(2):
        with bridge.acquire(shared):
            cl.enqueue_nd_range_kernel(bridge.queue, kernels.add, (64,), None)
        shared.gl.write(np.uint32([7]), offset=8)
    assert words(shared).tolist() == [20, 21, 7, *range(23, 84)]


@pytest.mark.parametrize("size", [1, 3, 4097, 1_000_003])
def test_read_and_write_access_at_odd_sizes(bridge, kernels, size):
    source, target = bridge.buffer(size, access="read"), bridge.buffer(size, access="write")
    data = np.random.default_rng(size).bytes(size)
    source.gl.write(data)
    with bridge.acquire(source, target):
        kernels.copy_bytes(bridge.queue, (size,), None, source.cl, target.cl)
    assert target.gl.read() == data == source.gl.read()


def test_what_a_kernel_leaves_alone_survives_write_access(bridge, kernels):
    shared = bridge.buffer(16, access="write")
    for expected in ([9, 0, 0, 0], [9, 1, 2, 3]):
        with bridge.acquire(shared):
            kernels.count_from(bridge.queue, (1,), None, shared.cl, np.uint32(9))
        assert words(shared).tolist() == expected
        shared.gl.write(np.arange(4, dtype=np.uint32))
    with pytest.raises(interop.UsageError, match="owns this handle"):
        shared.cl.release()


def test_a_pyopencl_array_can_be_made_once_at_set_up(bridge):
    shared = bridge.buffer(40)
    array = pyopencl.array.Array(bridge.queue, 10, np.uint32, data=shared.cl)
    for value in (3, 4):
        with bridge.acquire(shared):
            array.set(np.full(10, value, np.uint32))
        assert (words(shared) == value).all()


def test_buffer_methods_behave_as_plain_ones_do(bridge):
    gl = bridge.buffer(16).gl
    gl.write(bytes(range(16)))
    gl.clear(4, 12)
    gl.clear(4, 0, chunk=b"ab")
    gl.write_chunks(b"XY", 4, 2, 2)
    into = bytearray(6)
    gl.read_into(into, 4, 2, write_offset=1)
    assert gl.read() == b"ababX\x05Y\x07\x08\x09\x0a\x0b\0\0\0\0"
    assert (into, gl.read(2, 6), gl.read_chunks(1, 4, 2, 2)) == (b"\0abX\x05\0", b"Y\x07", b"XY")
    with pytest.raises(interop.UsageError, match="reallocate"):
        gl.orphan()


@pytest.mark.parametrize(
    ("components", "dtype", "numpy_type", "size"),
    [(4, "f1", "u1", size) for size in [(1, 1), (3, 130), (257, 9), (640, 361)]]
    + [
        (4, "f2", "f2", (33, 7)),
        (4, "f4", "f4", (33, 7)),
        (1, "f1", "u1", (33, 7)),
        (1, "f4", "f4", (33, 7)),
    ],
)
def test_textures_go_both_ways(bridge, kernels, components, dtype, numpy_type, size):
    source = bridge.texture(size, components, dtype=dtype, access="read")
    target = bridge.texture(size, components, dtype=dtype, access="write")
    for seed in range(2):
        halves = np.random.default_rng(seed).integers(128, size=(*size[::-1], components))
        source.gl.write((halves * 2).astype(numpy_type))
        with bridge.acquire(source, target):
            kernels.halve_and_flip(bridge.queue, size, None, source.cl, target.cl)
        assert (np.frombuffer(target.gl.read(), numpy_type).reshape(halves.shape) == halves[::-1]).all()


def test_a_format_that_the_driver_gets_wrong_is_refused(bridge, monkeypatch):
    monkeypatch.setattr("interop.sharing.cl.quirks.breaks_r16f_images", lambda device: True)
    with pytest.raises(interop.UsageError, match="wrongly"):
        bridge.texture((2, 2), 1, dtype="f2")
    with pytest.raises(interop.UsageError, match="wrongly"):
        bridge.share(bridge.gl.texture((2, 2), 1, dtype="f2"))


def test_gl_draws_opencl_filters_and_gl_samples(bridge, kernels):
    gl, size = bridge.gl, (100, 70)
    drawn, filtered = bridge.texture(size, access="read"), bridge.texture(size, access="write")
    gl.enable_only(moderngl.NOTHING)
    gl.framebuffer(drawn.gl).use()
    gl.clear(1, 1, 1, 1)
    gl.vertex_array(gl.program(vertex_shader=COVER, fragment_shader=GRADIENT), []).render(vertices=3)
    result = gl.simple_framebuffer(size)
    result.use()
    with bridge.acquire(drawn, filtered):
        kernels.halve_and_flip(bridge.queue, size, None, drawn.cl, filtered.cl)
    filtered.gl.use()
    gl.vertex_array(gl.program(vertex_shader=COVER, fragment_shader=SAMPLE), []).render(vertices=3)
    x, y = np.meshgrid(range(100), range(70))
    assert (stills.pixels(result) == np.stack([x, y, np.full_like(x, 50)], axis=-1)).all()


def test_share_keeps_the_callers_storage_and_gives_it_back(bridge, kernels):
    own = bridge.gl.buffer(np.arange(8, dtype=np.uint32))
    shared = bridge.share(own)
    assert shared.gl is own
    assert shared.transport == ("gl-sharing" if bridge.transport == "gl-sharing" else "copy")
    with bridge.acquire(shared):
        kernels.add(bridge.queue, (8,), None, shared.cl, np.uint32(1))
    with pytest.raises(interop.UsageError, match="shared already"):
        bridge.share(own)
    shared.close()
    assert np.frombuffer(own.read(), np.uint32).tolist() == list(range(1, 9))
    own.orphan(64)
    assert own.size == 64


def test_share_takes_a_texture_and_copies_a_mipmapped_one(bridge, kernels):
    plain, mipmapped = (bridge.gl.texture((4, 4), 4, bytes([value] * 64)) for value in (0, 200))
    mipmapped.build_mipmaps()
    source, target = bridge.share(mipmapped, access="read"), bridge.share(plain, access="write")
    with bridge.acquire(source, target):
        kernels.halve_and_flip(bridge.queue, (4, 4), None, source.cl, target.cl)
    assert source.transport == "copy"
    assert plain.read() == bytes([100] * 64)


def test_an_exception_inside_acquire_still_releases(bridge, kernels):
    shared = bridge.buffer(4)
    with contextlib.suppress(KeyError), bridge.acquire(shared):
        kernels.add(bridge.queue, (1,), None, shared.cl, np.uint32(5))
        raise KeyError
    with bridge.acquire(shared):
        kernels.add(bridge.queue, (1,), None, shared.cl, np.uint32(1))
    assert words(shared).tolist() == [6]


def test_misuse_while_acquired(bridge):
    shared = bridge.buffer(4)
    with pytest.raises(interop.UsageError, match="twice"), bridge.acquire(shared, shared):
        pass
    with bridge.acquire(shared):
        for misuse in (bridge.acquire(shared).__enter__, shared.gl.read, shared.close, bridge.close):
            with pytest.raises(interop.UsageError, match="acquired"):
                misuse()


def test_no_way_of_using_an_object_outside_acquire_is_let_through(bridge, kernels):
    shared, texture, other, queue = bridge.buffer(16), bridge.texture((2, 2)), bridge.buffer(4), bridge.queue
    handle, own, host = shared.cl, cl.Buffer(bridge.context, 0, 16), np.ones(4, np.uint32)
    array = pyopencl.array.Array(queue, 4, np.uint32, data=handle)
    plain, preset, by_index = (cl.Kernel(kernels.add._build.program, "add") for _ in range(3))
    preset.set_args(handle, np.uint32(1))
    by_index.set_arg(0, handle)
    by_index.set_arg(1, np.uint32(1))
    for use in (
        lambda: kernels.add(queue, (4,), None, shared, 1),
        lambda: plain(queue, (4,), None, handle, np.uint32(1)),
        lambda: enqueue_nd_range_kernel(queue, preset, (4,), None),
        lambda: cl.enqueue_nd_range_kernel(queue, by_index, (4,), None),
        lambda: cl.enqueue_copy(queue, handle, host),
        lambda: cl.enqueue_copy(queue, own, handle),
        lambda: cl.enqueue_copy(queue, host, texture.cl, origin=(0, 0), region=(2, 2)),
        lambda: cl.enqueue_fill_buffer(queue, handle, np.uint8(1), 0, 4),
        lambda: cl.enqueue_map_buffer(queue, handle, cl.map_flags.READ, 0, 4, "u4")[0].base.release(queue),
        array.get,
        lambda: array.fill(3),
    ):
        with pytest.raises(interop.UsageError, match="not acquired"), bridge.acquire(other):
            use()
        with bridge.acquire(shared, texture):
            use()
    plain(queue, (4,), None, own, np.uint32(1))  # it no longer has the shared buffer
    assert words(shared).tolist() == [3] * 4


def test_a_sub_buffer_is_guarded_too_or_refused_where_the_driver_would_crash(bridge, kernels):
    shared = bridge.buffer(16)
    if bridge.transport == "gl-sharing" and quirks.crashes_on_gl_sub_buffers(bridge.device):
        with pytest.raises(interop.UsageError, match="sub-buffer"):
            shared.cl.get_sub_region(0, 4)
        return
    part = shared.cl.get_sub_region(0, 4)
    with pytest.raises(interop.UsageError, match="not acquired"):
        kernels.add(bridge.queue, (1,), None, part, 1)
    with bridge.acquire(shared):
        kernels.add(bridge.queue, (1,), None, part, 1)
    assert words(shared).tolist() == [1, 0, 0, 0]


def test_the_hand_over_waits_for_a_queue_of_the_callers_own(bridge, kernels):
    shared, own = bridge.buffer(4), cl.CommandQueue(bridge.context)
    gate = cl.UserEvent(bridge.context)
    opening = threading.Timer(0.05, gate.set_status, [cl.command_execution_status.COMPLETE])
    with bridge.acquire(shared):
        kernels.add(own, (1,), None, shared, 5, wait_for=[gate])
        opening.start()
    assert words(shared).tolist() == [5]


def test_anything_after_close_raises(bridge, kernels):
    shared = bridge.buffer(4096)
    gl, handle = shared.gl, shared.cl
    shared.close()
    shared.close()
    for misuse in (lambda: shared.gl, lambda: shared.cl, gl.read, bridge.acquire(shared).__enter__):
        with pytest.raises(interop.UsageError, match="closed"):
            misuse()
    with pytest.raises(interop.UsageError, match="closed"):
        kernels.add(bridge.queue, (1,), None, handle, np.uint32(1))
    with pytest.raises(interop.UsageError, match="closed"):
        cl.enqueue_copy(cl.CommandQueue(bridge.context), handle, bytes(4))
    assert handle.size == 4096  # a kept handle stays valid: pyopencl would pass a freed one to the driver


def test_another_thread_is_refused(bridge):
    shared, errors = bridge.buffer(4), []

    def misuse():
        for call in (
            bridge.acquire(shared).__enter__,
            lambda: bridge.buffer(4),
            shared.gl.read,
            bridge.close,
        ):
            with pytest.raises(interop.UsageError) as error:
                call()
            errors.append(str(error.value))

    thread = threading.Thread(target=misuse)
    thread.start()
    thread.join()
    assert len(errors) == 4
    assert all("thread" in error for error in errors)


@on_each_binding
def test_round_trips_work_and_leave_no_object_or_descriptor_behind(bridge):
    assert round_trip.through_buffer(bridge).passed
    assert round_trip.through_texture(bridge).passed
    names = []

    def cycle():
        objects = bridge.buffer(1000), bridge.texture((9, 9))
        with bridge.acquire(*objects):
            pass
        names.append(objects[0].gl.glo)
        for shared in objects:
            shared.close()

    def held():
        return len(bridge.live_objects), len(list(Path("/proc/self/fd").iterdir()))

    cycle()
    objects, descriptors = held()
    for _ in range(20):
        cycle()
    assert not any(map(bridge.calls.glIsBuffer, names))
    assert held()[0] <= objects
    assert held()[1] <= descriptors + 4


def test_the_callers_gl_state_is_left_alone(bridge):
    gl, calls = bridge.gl, bridge.calls
    buffer, texture = gl.buffer(reserve=4096), gl.texture((2, 2), 4)
    texture.use(3)
    for target in (GL.ARRAY_BUFFER, GL.PIXEL_PACK_BUFFER, GL.PIXEL_UNPACK_BUFFER):
        calls.glBindBuffer(target, buffer.glo)
    calls.glPixelStorei(GL.UNPACK_ROW_LENGTH, 99)
    calls.glPixelStorei(GL.PACK_ALIGNMENT, 8)
    queries = [GL.UNPACK_ROW_LENGTH, GL.PACK_ALIGNMENT, GL.ACTIVE_TEXTURE]
    queries += [value for name, value in vars(GL).items() if "BINDING" in name]
    before, _ = [calls.integer(query) for query in queries], gl.error
    objects = bridge.buffer(64), bridge.texture((3, 3))
    with bridge.acquire(*objects):
        cl.enqueue_copy(
            bridge.queue, objects[1].cl, np.arange(36, dtype=np.uint8), origin=(0, 0), region=(3, 3)
        )
    after = [calls.integer(query) for query in queries]
    for target in (GL.PIXEL_PACK_BUFFER, GL.PIXEL_UNPACK_BUFFER):
        calls.glBindBuffer(target, 0)
    calls.glPixelStorei(GL.UNPACK_ROW_LENGTH, 0)
    assert (after, gl.error) == (before, "GL_NO_ERROR")
    assert objects[1].gl.read() == bytes(range(36))


@pytest.mark.parametrize("name", BUILT_IN)
def test_scenes_compute_rightly_and_draw_something_that_moves(bridge, name):
    choice = choose(f"{name}:{BUILT_IN[name].smallest}")
    with FrameLoop(bridge, choice, (96, 64), fps=10) as loop:
        pictures = []
        for _ in range(3):
            loop.frame()
            pictures.append(stills.pixels(loop.canvas).astype(int))
        checks = loop.scene.verify()
    assert checks
    assert [check for check in checks if not check.passed] == []
    assert pictures[-1].std() > 8
    assert np.abs(pictures[-1] - pictures[0]).max() > 30


KINDS = {
    "texture3d": ((5, 3, 4), "3d", GL.TEXTURE_3D),
    "texture_array": ((5, 3, 4), "array", GL.TEXTURE_2D_ARRAY),
    "renderbuffer": ((5, 3), "2d", GL.RENDERBUFFER),
}


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_volumes_arrays_and_renderbuffers_go_both_ways(bridge, image_kernels, kind, by_name):
    (size, suffix, target), gl = KINDS[kind], bridge.gl
    if by_name:
        own = getattr(gl, kind)(size, 4)
        shared = bridge.share(own.glo, target=target)
    else:
        shared = getattr(bridge, kind)(size)
        own = shared.gl
    assert shared.transport in (bridge.transport, "copy")
    if kind == "renderbuffer":
        own = gl.framebuffer([own])
        own.clear(0.2, 0.4, 0.6, 1)
        there = np.tile([51, 102, 153, 255], 15)
    else:
        own.write(there := np.arange(240, dtype=np.uint8))
    values = cl.array.to_device(bridge.queue, np.zeros(len(there), "f4"))
    inverted = cl.array.to_device(bridge.queue, (1 - there / 255).astype("f4"))
    with bridge.acquire(shared):
        getattr(image_kernels, f"read_{suffix}")(bridge.queue, size, None, shared, values.data)
        getattr(image_kernels, f"write_{suffix}")(bridge.queue, size, None, shared, inverted.data)
    assert np.rint(values.get() * 255).tolist() == there.tolist()
    assert list(own.read(components=4) if kind == "renderbuffer" else own.read()) == (255 - there).tolist()
    shared.close()
    assert gl.error == "GL_NO_ERROR"


def test_a_buffer_is_shared_by_its_name_until_it_is_deleted(bridge, kernels):
    own = bridge.gl.buffer(np.arange(4, dtype=np.uint32))
    shared = bridge.share(own.glo, target=GL.ARRAY_BUFFER)
    with bridge.acquire(shared):
        kernels.add(bridge.queue, (4,), None, shared, 10)
    assert np.frombuffer(own.read(), np.uint32).tolist() == [10, 11, 12, 13]
    with pytest.raises(interop.UsageError, match="already"):
        bridge.share(own.glo, target=GL.ARRAY_BUFFER)
    own.release()
    with pytest.raises(interop.UsageError, match="deleted"), bridge.acquire(shared):
        pass
    shared.close()


def test_misused_names_and_sizes_are_refused(bridge):
    texture, three_channels = bridge.gl.texture((2, 2), 4), bridge.gl.texture((2, 2), 3)
    for misuse, words in [
        (lambda: bridge.texture((2, 2, 2)), "texture3d"),
        (lambda: bridge.texture3d((2, 2)), "3 numbers"),
        (lambda: bridge.share(texture.glo), "target"),
        (lambda: bridge.share(texture.glo, target=GL.TEXTURE_3D), "another target"),
        (lambda: bridge.share(texture.glo, target=0x0DE0), "cannot be shared"),
        (lambda: bridge.share(three_channels.glo, target=GL.TEXTURE_2D), "internal format"),
        (lambda: bridge.share(99_999, target=GL.TEXTURE_2D), "deleted"),
    ]:
        with pytest.raises(interop.UsageError, match=words):
            misuse()
    assert bridge.gl.error == "GL_NO_ERROR"
