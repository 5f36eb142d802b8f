"""The recorder in other people's GL: real toolkits, and every kind of attachment."""

import subprocess
import sys
import warnings

import moderngl
import numpy as np
import pytest

import interop
from interop.sharing.gl import enums as GL
from interop.sharing.gl import xvfb
from interop.sharing.gl.calls import Calls
from tests import tools, videos
from tests.commands import environment
from tests.video import toolkits

SIZE = toolkits.VIDEO_SIZE
SRGB8_ALPHA8, DEPTH_ATTACHMENT = 0x8C43, 0x8D00


@pytest.fixture(scope="module")
def screen():
    tools.require("Xvfb")
    with xvfb.virtual_server() as display:
        yield {
            "DISPLAY": display,
            "WAYLAND_DISPLAY": None,
            "XDG_SESSION_TYPE": None,
            "QT_QPA_PLATFORM": "xcb",
        }


@pytest.fixture
def gl(bridge):
    bridge.gl.clear_errors()
    return bridge.gl


def assert_shows_quarters(frame, bar_pixels=0):
    """Every pixel but those at an edge, where chroma is shared."""
    height, width = SIZE[1] // 2, SIZE[0] // 2 - bar_pixels
    for (column, row), color in toolkits.QUARTERS.items():
        left, top = bar_pixels + column * width, (1 - row) * height
        quarter = frame[top + 3 : top + height - 3, left + 3 : left + width - 3]
        assert np.abs(quarter - np.multiply(color, 255)).max() <= 4
    if bar_pixels:
        assert frame[:, : bar_pixels - 3].max() <= 4
        assert frame[:, 3 - bar_pixels :].max() <= 4


def recorded(framebuffer, folder):
    before, _ = toolkits.state(framebuffer.ctx), framebuffer.ctx.error
    with interop.Recorder(folder / "a.mp4", SIZE, crf=0) as recorder:
        recorder.write(framebuffer)
    assert (toolkits.state(framebuffer.ctx), framebuffer.ctx.error) == (before, "GL_NO_ERROR")
    return videos.frames(folder / "a.mp4")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("toolkit", "module", "scale"),
    [
        ("glfw", "glfw", 1),
        ("glfw-egl", "glfw", 1),
        ("pyglet", "pyglet", 1),
        ("qt-widget", "PySide6", 2),
        ("qt-window", "PySide6", 1.5),
    ],
)
def test_a_toolkits_whole_window_is_recorded_before_and_after_a_resize(
    screen, tmp_path, toolkit, module, scale
):
    tools.require(modules=[module])
    done = subprocess.run(
        [sys.executable, "-m", "tests.video.toolkits", toolkit],
        env=environment(**screen, QT_SCALE_FACTOR=scale),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    if "platform plugin" in done.stderr:
        tools.missing("not installed: the libraries of Qt's X11 plugin")
    if toolkit == "glfw-egl" and done.returncode and "GLFWError" in done.stderr:
        tools.missing("this driver makes no EGL window on Xvfb")
    multisampled = toolkits.NO_MULTISAMPLING not in done.stderr
    assert done.returncode == 0 or not multisampled, done.stderr
    for samples in (0, 4):
        if samples and not multisampled:
            pytest.skip(toolkits.NO_MULTISAMPLING)  # as Debian 13's llvmpipe on Xvfb
        for place in ("gl", "ffmpeg"):
            wide, square = videos.frames(tmp_path / f"{samples}-{place}.mp4")
            assert_shows_quarters(wide)
            assert_shows_quarters(square, bar_pixels=16)


@pytest.mark.usefixtures("each_conversion")
@pytest.mark.parametrize(
    ("kind", "dtype"), [("renderbuffer", "f1"), ("renderbuffer", "f2"), ("texture", "f4")]
)
def test_a_foreign_multisampled_framebuffer(gl, tmp_path, kind, dtype):
    theirs = gl.framebuffer([getattr(gl, kind)(SIZE, 4, samples=4, dtype=dtype)])
    toolkits.draw_quarters(theirs, SIZE)
    assert_shows_quarters(recorded(gl.detect_framebuffer(theirs.glo), tmp_path))


@pytest.mark.usefixtures("each_conversion")
def test_floats_are_clamped_and_srgb_is_taken_as_stored(gl, tmp_path):
    floats = gl.framebuffer([gl.texture(SIZE, 4, dtype="f4")])
    floats.clear(7, 0.5, -3)
    assert recorded(floats, tmp_path)[9, 9] == pytest.approx([255, 128, 0], abs=3)
    stored = bytes([188, 128, 64, 255]) * (SIZE[0] * SIZE[1])
    srgb = gl.framebuffer([gl.texture(SIZE, 4, stored, internal_format=SRGB8_ALPHA8)])
    gl.enable_direct(GL.FRAMEBUFFER_SRGB)
    frame = recorded(srgb, tmp_path)
    gl.disable_direct(GL.FRAMEBUFFER_SRGB)
    assert frame[9, 9] == pytest.approx([188, 128, 64], abs=3)


@pytest.mark.usefixtures("each_conversion")
def test_the_callers_reading_state_and_pending_error_stay(gl, tmp_path):
    calls = Calls(gl)
    picture = gl.framebuffer([gl.texture(SIZE, 4), gl.texture(SIZE, 4)])
    toolkits.draw_quarters(picture, SIZE)
    sampler = gl.sampler(filter=(moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR))
    sampler.use(gl.default_texture_unit)
    with calls.state_kept(), interop.Recorder(tmp_path / "a.mp4", SIZE, crf=0) as recorder:
        calls.glBindFramebuffer(GL.READ_FRAMEBUFFER, picture.glo)
        calls.glReadBuffer(GL.COLOR_ATTACHMENT0 + 1)
        calls.glBindBuffer(GL.PIXEL_PACK_BUFFER, gl.buffer(reserve=4).glo)
        calls.glPixelStorei(GL.PACK_ROW_LENGTH, 7)
        calls.glPixelStorei(GL.PACK_ALIGNMENT, 8)
        calls.glEnable(0)  # the caller's own mistake
        before = toolkits.state(gl)
        recorder.write(picture)
        assert (toolkits.state(gl), gl.error, gl.error) == (before, "GL_INVALID_ENUM", "GL_NO_ERROR")
    sampler.release()
    assert_shows_quarters(videos.frames(tmp_path / "a.mp4")[0])


def test_an_odd_row_and_column_are_dropped_and_nothing_is_blurred(gl, tmp_path):
    stripes = np.zeros((SIZE[1] + 1, SIZE[0] + 1, 3), np.uint8)
    stripes[:, ::2] = 255
    theirs = gl.framebuffer([gl.texture(stripes.shape[1::-1], 3, stripes)])
    assert np.abs(recorded(gl.detect_framebuffer(theirs.glo), tmp_path) - stripes[:-1, :-1]).max() <= 3


def test_what_cannot_be_read_is_refused(gl, tmp_path):
    calls = Calls(gl)
    unreadable = [
        (gl.framebuffer([gl.texture(SIZE, 4, dtype="u1")]), "integers"),
        (gl.framebuffer([gl.renderbuffer(SIZE, dtype="i4")]), "integers"),
        (gl.framebuffer(depth_attachment=gl.depth_renderbuffer(SIZE)), "no first colour attachment"),
        (emptied := gl.simple_framebuffer(SIZE), "incomplete"),
        (deleted := gl.simple_framebuffer(SIZE), "deleted"),
    ]
    with calls.state_kept():
        calls.glBindFramebuffer(GL.FRAMEBUFFER, emptied.glo)
        calls.glFramebufferTexture(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, 0, 0)
        calls.glFramebufferTexture(GL.FRAMEBUFFER, DEPTH_ATTACHMENT, 0, 0)
    with interop.Recorder(tmp_path / "a.mp4", SIZE) as recorder:
        for framebuffer, words in unreadable:
            if framebuffer is deleted:  # only now, or the recorder's own might get its name
                calls.delete(calls.glDeleteFramebuffers, deleted.glo)
            before = toolkits.state(gl)
            with pytest.raises(interop.UsageError, match=words):
                recorder.write(framebuffer)
            assert (toolkits.state(gl), gl.error) == (before, "GL_NO_ERROR")
    assert not list(tmp_path.iterdir())


def test_a_context_with_no_window_and_another_contexts_framebuffer_are_refused(tmp_path):
    with (
        interop.Bridge.headless(display="egl") as first,
        interop.Recorder(tmp_path / "a.mp4", SIZE) as recorder,
    ):
        with interop.Bridge.headless(display="egl") as second:
            others = second.gl.simple_framebuffer(SIZE)
        with pytest.raises(interop.UsageError, match="no window"):
            recorder.write(first.gl.detect_framebuffer(0))
        with pytest.raises(interop.UsageError, match="released"):
            recorder.write(others)


@pytest.mark.usefixtures("each_conversion")
@pytest.mark.parametrize(("greens", "is_black"), [([0, 0], True), ([0, 1, 0], False)])
def test_a_video_that_is_all_black_gets_a_warning(gl, tmp_path, greens, is_black):
    picture = gl.simple_framebuffer(SIZE)
    with (
        warnings.catch_warnings(record=True) as caught,
        interop.Recorder(tmp_path / "a.mp4", SIZE) as recorder,
    ):
        warnings.simplefilter("always")
        for green in greens:
            picture.clear(0, 0, 0, 1)
            picture.clear(0, green, 0, 1, viewport=(5, 5, 1, 1))
            recorder.write(picture)
    assert any("Every frame of a.mp4 is black" in str(warning.message) for warning in caught) == is_black
