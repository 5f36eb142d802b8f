import pytest

from interop.video import readback


@pytest.fixture(params=["in GL", "in ffmpeg"])
def each_conversion(request, monkeypatch):
    """The product converts in GL only on a GPU."""
    monkeypatch.setattr(readback, "converts_in_gl", lambda calls: request.param == "in GL")
