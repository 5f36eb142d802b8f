import os
import signal

import numpy as np
import pytest

import interop
from tests import videos
from tests.commands import children_of, python

SIZE = (70, 54)  # even, and no multiple of 16


def record(gl, path, colors, samples=0, **options):
    picture = gl.simple_framebuffer(SIZE, samples=samples)
    with interop.Recorder(path, SIZE, 25, **options) as recorder:
        for color in colors:
            picture.clear(*color)
            recorder.write(picture)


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


def test_colours_are_bt709_and_tagged_so(bridge, tmp_path):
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
def test_the_picture_is_upright(bridge, tmp_path, samples):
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
    with pytest.raises(KeyError):
        record(bridge.gl, tmp_path / "a.mp4", colors())
    assert (tmp_path / "a.mp4").read_text() == (tmp_path / "a.partial.mp4").read_text() == "old"
    assert len(videos.frames(tmp_path / "a.partial-2.mp4")) >= 4


def test_a_dying_encoder_is_an_error(bridge, tmp_path):
    def colors():
        (ffmpeg,) = [pid for pid, name in children_of(os.getpid()).items() if "ffmpeg" in name]
        os.kill(ffmpeg, signal.SIGKILL)
        yield from [(1, 1, 1)] * 50

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(interop.MachineError, match="Killed"):
        record(bridge.gl, tmp_path / "a.mp4", colors())
    assert (tmp_path / "a.mp4").read_text() == "old"


def test_no_frames_make_no_file_and_misuse_is_refused(bridge, tmp_path):
    with (
        interop.Recorder(tmp_path / "a.mp4", SIZE) as recorder,
        pytest.raises(interop.UsageError, match="8x8"),
    ):
        recorder.write(bridge.gl.simple_framebuffer((8, 8)))
    with pytest.raises(interop.UsageError, match="closed"):
        recorder.write(bridge.gl.simple_framebuffer(SIZE))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("ending", "replaced"), [("", True), ("1 / 0", False)])
def test_a_recorder_that_nobody_closes(tmp_path, ending, replaced):
    (tmp_path / "a.mp4").write_text("old")
    (tmp_path / "a.mp4").chmod(0o600)
    source = (
        "import interop; gl = interop.Bridge.headless().gl; recorder = interop.Recorder('a.mp4', (4, 4))\n"
    )
    python(f"{source}recorder.write(gl.simple_framebuffer((4, 4)))\n{ending}", cwd=tmp_path)
    assert ((tmp_path / "a.mp4").read_bytes() != b"old") == replaced
    assert (tmp_path / "a.mp4").stat().st_mode & 0o777 == 0o600
