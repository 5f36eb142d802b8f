"""A made-up ffmpeg says what the real one says on drivers that are too old for it."""

import pytest

from interop.errors import MachineError
from interop.video import ffmpeg
from interop.video.settings import VideoSettings

OLD_NVIDIA = """\
[h264_nvenc @ 0x5625] Driver does not support the required nvenc API version. Required: 13.1 Found: 13.0
[h264_nvenc @ 0x5625] The minimum required Nvidia driver for nvenc is 610.00 or newer
[vost#0:0/h264_nvenc @ 0x56a0] [enc:h264_nvenc @ 0x56b4] Error while opening encoder - maybe incorrect parameters
[vf#0:0 @ 0x5675] Task finished with error code: -38 (Function not implemented)
"""
OLD_LIBVA = """\
implib-gen: libva.so.2: failed to resolve symbol 'vaMapBuffer2' via dlsym: undefined symbol: vaMapBuffer2
ffmpeg: libva.so.2.init.c:290: _libva_so_2_tramp_resolve: Assertion `0 && "Assertion in generated code"' failed.
"""


@pytest.mark.parametrize(
    ("encoder", "log", "needs"),
    [("h264_nvenc", OLD_NVIDIA, "610.00 or newer"), ("h264_vaapi", OLD_LIBVA, "libva 2.21")],
    ids=["nvenc", "vaapi"],
)
def test_an_old_driver_gets_the_version_and_the_way_out(monkeypatch, encoder, log, needs):
    monkeypatch.setattr(ffmpeg, "command", lambda: ("sh", "-c", 'printf %s "$0" >&2; exit 1', log))
    with pytest.raises(MachineError) as raised:
        ffmpeg.require_encoder(VideoSettings((66, 66), 30, encoder=encoder))
    cause, fix = str(raised.value).splitlines()
    assert needs in cause
    assert "Task finished" not in cause
    assert "IMAGEIO_FFMPEG_EXE" in fix


def test_a_slow_ffmpeg_gives_no_answer_rather_than_a_refusal(monkeypatch):
    monkeypatch.setattr(ffmpeg, "command", lambda: ("sh", "-c", "exec sleep 600"))
    assert not ffmpeg.try_encoder(VideoSettings((66, 66), 30), 0.01).determined
