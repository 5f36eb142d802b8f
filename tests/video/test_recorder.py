import contextlib
import os
import signal
import subprocess
import sys

import moderngl
import numpy as np
import pytest

import interop
from interop.system import children
from tests import videos
from tests.commands import children_of, python

SIZE = (70, 54)  # even, and no multiple of 16


def record(gl, path, colors, samples=0, **options):
    picture = gl.simple_framebuffer(SIZE, samples=samples)
    with interop.Recorder(path, SIZE, 25, **options) as recorder:
        for color in colors:
            picture.clear(*color)
            recorder.write(picture)


@pytest.mark.filterwarnings("ignore:Every frame")
@pytest.mark.parametrize("count", [1, 2, 61])
@pytest.mark.parametrize("overlap", [False, True])
def test_every_frame_arrives_once_and_in_order(bridge, tmp_path, count, overlap):
    record(
        bridge.gl,
        tmp_path / "a.mp4",
        [(number * 4 / 255,) * 3 for number in range(count)],
        crf=5,
        overlap=overlap,
    )
    frames = videos.frames(tmp_path / "a.mp4")
    assert frames.shape == (count, 54, 70, 3)
    assert frames.mean(axis=(1, 2, 3)) == pytest.approx(np.arange(count) * 4, abs=1.9)
    assert f"Duration: 00:00:{count / 25:05.2f}, start: 0.000000" in videos.describe(tmp_path / "a.mp4")
    assert [file.name for file in tmp_path.iterdir()] == ["a.mp4"]


def test_colours_are_bt709_and_tagged_so(bridge, each_conversion, tmp_path):
    path = tmp_path / "a.mp4"
    record(
        bridge.gl,
        path,
        [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 0, 0)],
        crf=1,
        comment="how; it=was 'made'",
    )
    expected = [(63, 102, 240), (173, 42, 26), (32, 240, 118), (235, 128, 128), (16, 128, 128)]
    assert np.abs(videos.frames(path, "yuv444p")[:, 20, 20] - expected).max() <= 1
    described = videos.describe(path)
    assert "h264" in described
    assert "yuv420p(tv, bt709, progressive)" in described
    assert "how; it=was 'made'" in described
    data = path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert b"moof" not in data


@pytest.mark.parametrize("samples", [0, 4])
def test_the_picture_is_upright(bridge, each_conversion, tmp_path, samples):
    picture = bridge.gl.simple_framebuffer(SIZE, samples=samples)
    picture.clear()
    picture.clear(1, 1, 1, viewport=(0, 30, 30, 24))  # GL's top left
    with interop.Recorder(tmp_path / "a.mp4", SIZE) as recorder:
        recorder.write(picture)
    (frame,) = videos.frames(tmp_path / "a.mp4")
    assert [frame[row, column, 0] > 128 for row in (5, 48) for column in (5, 64)] == [
        True,
        False,
        False,
        False,
    ]


def test_every_pixel_keeps_its_place_whatever_state_the_caller_is_in(each_conversion, tmp_path):
    columns, rows = np.meshgrid(range(SIZE[0]), range(SIZE[1]))
    grain = np.random.default_rng(0).integers(40, size=rows.shape)
    colors = np.stack([3 * columns + grain, 4 * rows + grain, 210 - 3 * columns + grain], axis=-1)
    with interop.Bridge.headless() as bridge, interop.Recorder(tmp_path / "a.mp4", SIZE, crf=0) as recorder:
        gl, calls = bridge.gl, bridge.calls
        texture = gl.texture(SIZE, 3, colors[::-1].astype(np.uint8).tobytes())
        picture = gl.framebuffer([texture, gl.texture(SIZE, 4)])
        picture.read(attachment=1)
        picture.use()
        picture.viewport = picture.scissor = (1, 2, 3, 4)
        picture.color_mask = [(False,) * 4] * 2
        gl.enable(moderngl.BLEND | moderngl.CULL_FACE | moderngl.RASTERIZER_DISCARD)
        gl.front_face, gl.wireframe, gl.blend_func = "cw", True, (moderngl.ZERO, moderngl.ONE)
        # Those, and the bound framebuffer, program and vertex array.
        queries = (0x0BA2, 0x0C11, 0x0C23, 0x0BE2, 0x0B44, 0x8C89, 0x0B40, 0x8CA6, 0x8B8D, 0x85B5)
        before, _ = [*map(calls.integer, queries)], gl.error
        recorder.write(picture)
        assert ([*map(calls.integer, queries)], gl.error) == (before, "GL_NO_ERROR")
    luma = colors @ (0.2126, 0.7152, 0.0722)
    chroma = (colors[..., ::-2] - luma[..., None]) / (1.8556, 1.5748)
    (frame,) = videos.frames(tmp_path / "a.mp4", "yuv444p")
    assert np.abs(frame[..., 0] - (16 + luma * 219 / 255)).max() <= 1
    assert np.abs(frame[..., 1:] - (128 + chroma * 224 / 255))[2:-2, 2:-2].max() <= 2


@pytest.mark.parametrize("name", ["-a.mp4", "http:é %d b.MP4"])
def test_names_that_ffmpeg_would_misread(bridge, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    record(bridge.gl, name, [(1, 1, 1)])
    assert len(videos.frames(tmp_path / name)) == 1


def test_an_error_in_the_block_leaves_the_old_file_and_keeps_the_frames(bridge, tmp_path):
    def colors():
        yield from [(1, 1, 1)] * 5
        raise KeyError

    for name in ("a.mp4", "a.partial.mp4"):
        (tmp_path / name).write_text("old")
    with pytest.raises(KeyError) as error:
        record(bridge.gl, tmp_path / "a.mp4", colors(), overlap=True)
    assert "a.partial-2.mp4" in error.value.__notes__[0]
    assert (tmp_path / "a.mp4").read_text() == (tmp_path / "a.partial.mp4").read_text() == "old"
    assert len(videos.frames(tmp_path / "a.partial-2.mp4")) == 5


def whites(count, then):
    yield from [(1, 1, 1)] * count
    then()


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("suffix", ["mp4", "webm", "gif"])
def test_ctrl_c_takes_a_free_name_and_never_replaces_a_video(bridge, tmp_path, suffix):
    with pytest.raises(KeyboardInterrupt):
        record(bridge.gl, tmp_path / f"a.{suffix}", whites(3, press_ctrl_c))
    with pytest.warns(UserWarning, match=f"a.partial.{suffix}"), pytest.raises(KeyboardInterrupt):
        record(bridge.gl, tmp_path / f"a.{suffix}", whites(2, press_ctrl_c))
    lengths = {file.name: len(videos.frames(file)) for file in tmp_path.iterdir()}
    assert lengths == {f"a.{suffix}": 3, f"a.partial.{suffix}": 2}


def test_numbered_pictures_replace_earlier_ones_only_when_all_are_made(bridge, tmp_path):
    (tmp_path / "a_00002.png").write_text("old")
    with pytest.warns(UserWarning, match="a.partial"), pytest.raises(KeyboardInterrupt):
        record(bridge.gl, tmp_path / "a_{frame}.png", whites(2, press_ctrl_c))
    assert (tmp_path / "a_00002.png").read_text() == "old"
    record(bridge.gl, tmp_path / "a_{frame}.png", [(1, 1, 1)] * 2)
    assert (tmp_path / "a_00002.png").read_bytes() == (tmp_path / "a.partial/a_00002.png").read_bytes()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.partial", "a_00001.png", "a_00002.png"]
    with pytest.warns(UserWarning, match="a.earlier"):
        record(bridge.gl, tmp_path / "a_{frame}.png", [(1, 1, 1)])
    assert [file.name for file in tmp_path.glob("*.png")] == ["a_00001.png"]
    assert [file.name for file in (tmp_path / "a.earlier").iterdir()] == ["a_00002.png"]


@pytest.mark.filterwarnings("ignore:The recording ended early")
@pytest.mark.parametrize(
    ("end", "is_replaced"),
    [(press_ctrl_c, False), (lambda: signal.raise_signal(signal.SIGTERM), False), (sys.exit, True)],
    ids=["ctrl-c", "a handler that exits", "a plain exit"],
)
def test_closing_in_a_finally_clause_knows_how_the_program_ends(bridge, tmp_path, end, is_replaced):
    (tmp_path / "a.mp4").write_text("old")
    usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    recorder = interop.Recorder(tmp_path / "a.mp4", SIZE)
    with contextlib.suppress(KeyboardInterrupt, SystemExit):
        try:
            picture = bridge.gl.simple_framebuffer(SIZE)
            picture.clear(1, 1, 1)
            recorder.write(picture)
            end()
        finally:
            recorder.close()
            signal.signal(signal.SIGTERM, usual)
    assert ((tmp_path / "a.mp4").read_bytes() != b"old") == is_replaced


def test_a_dying_encoder_is_an_error(bridge, tmp_path):
    def colors():
        yield 1, 1, 1
        (ffmpeg,) = [pid for pid, name in children_of(os.getpid()).items() if "ffmpeg" in name]
        os.kill(ffmpeg, signal.SIGKILL)
        yield from [(1, 1, 1)] * 50

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(interop.MachineError, match="Killed"):
        record(bridge.gl, tmp_path / "a.mp4", colors())
    assert (tmp_path / "a.mp4").read_text() == "old"


def test_ctrl_c_just_as_the_last_ffmpeg_starts_leaves_no_hidden_copy(bridge, tmp_path, monkeypatch):
    late = []

    def interrupted(command, **options):
        late.append(command)
        raise KeyboardInterrupt

    def colors():
        yield 1, 1, 1
        monkeypatch.setattr(children, "start", interrupted)

    with pytest.raises(KeyboardInterrupt):
        record(bridge.gl, tmp_path / "a.mp4", colors())
    subprocess.run(late[0], capture_output=True)  # as it would go on to, with nobody to stop it
    assert [file.name for file in tmp_path.iterdir()] == ["a.partial.mp4"]
    assert len(videos.frames(tmp_path / "a.partial.mp4")) == 1


def test_no_frames_make_no_file_and_misuse_is_refused(bridge, tmp_path):
    with (
        interop.Recorder(tmp_path / "a.mp4", SIZE) as recorder,
        pytest.raises(interop.UsageError, match="8x8"),
    ):
        recorder.write(bridge.gl.simple_framebuffer((8, 8)))
    with pytest.raises(interop.UsageError, match="closed"):
        recorder.write(bridge.gl.simple_framebuffer(SIZE))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("ending", "replaced"), [("", True), ("raise KeyboardInterrupt", False)])
def test_a_recorder_that_nobody_closes(tmp_path, ending, replaced):
    (tmp_path / "a.mp4").write_text("old")
    (tmp_path / "a.mp4").chmod(0o600)
    source = (
        "import interop; gl = interop.Bridge.headless().gl; recorder = interop.Recorder('a.mp4', (4, 4))\n"
    )
    python(f"{source}recorder.write(gl.simple_framebuffer((4, 4)))\n{ending}", cwd=tmp_path)
    assert ((tmp_path / "a.mp4").read_bytes() != b"old") == replaced
    assert (tmp_path / "a.mp4").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_arrays_are_recorded_as_they_were_when_written(tmp_path, name):
    picture = np.zeros((32, 48, 3), np.uint8)
    with interop.Recorder(tmp_path / name, (48, 32), 10) as recorder:
        for red in range(0, 250, 25):
            picture[:16] = red, 20, 90
            recorder.write(picture)
    frames = videos.frames(tmp_path / name)
    assert np.abs(frames[:, 4, 20] - [(red, 20, 90) for red in range(0, 250, 25)]).max() < 6
    assert frames[:, 24:].max() < 6


def test_a_wrong_array_is_refused_and_the_recording_goes_on(tmp_path, bridge):
    with interop.Recorder(tmp_path / "a.mp4", (48, 32)) as recorder:
        recorder.write(np.zeros((32, 48, 4), np.uint8))
        for wrong in (np.zeros((48, 32, 3), np.uint8), np.zeros((32, 48, 3)), np.zeros((32, 48), np.uint8)):
            with pytest.raises(interop.UsageError, match=r"uint8 arrays of the shape \(32, 48, 3\)"):
                recorder.write(wrong)
        with pytest.raises(interop.UsageError, match="not both"):
            recorder.write(bridge.gl.simple_framebuffer((48, 32)))
    assert len(videos.frames(tmp_path / "a.mp4")) == 1
