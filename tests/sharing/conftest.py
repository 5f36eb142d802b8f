import pytest


@pytest.fixture(scope="module")
def no_screen():
    """GLFW serves one screen in a process, so a bridge on the desktop would rule out the virtual display."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DISPLAY", raising=False)
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        yield
