"""What the frame loop asks of a scene, and what it hands to one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from interop.render.view import View
    from interop.results.checks import Check
    from interop.sharing.bridge import Bridge
    from interop.sharing.shared import Shared


@dataclass(frozen=True)
class Frame:
    """Time in a scene comes from the frame's number, never from a clock, so that every run is the same."""

    number: int  # from 0, and again after a reset
    fps: float

    @property
    def seconds(self) -> float:
        return self.number / self.fps


@dataclass(frozen=True)
class InputEvent:
    """Places are measured from the picture's centre in half heights, rightwards and upwards."""

    kind: Literal["drag", "scroll", "key"]
    x: float = 0
    y: float = 0
    dx: float = 0
    dy: float = 0  # of a scroll: the wheel's clicks, away from the user
    key: str = ""  # a lower-case character, or a name such as "space" or "left"


class Scene(ABC):
    """Something that OpenCL computes and GL draws. The loop does the hand-over and the timing."""

    @dataclass(frozen=True)
    class Parameters:
        """Replace it with a frozen dataclass of ints, floats, bools, strings, paths and Literals."""

    workload_version: int = 1  # raise it when a change makes FPS incomparable with earlier runs
    chaotic: ClassVar[bool] = False  # rounding errors grow, so only the first pictures are compared
    shared: Sequence[Shared[Any, Any]] = ()  # acquired around `step`, `bounds` and `paint`
    duration_seconds: float | None = None  # when the action is over: a video ends, a window starts again

    camera: str = "still"
    up: Literal["y", "z"] = "y"
    azimuth_degrees: float = 0
    elevation_degrees: float = 25

    def __init__(self, bridge: Bridge, parameters: Any) -> None:
        self.bridge, self.parameters = bridge, parameters

    def resize(self, size: tuple[int, int]) -> None:  # noqa: B027
        """Called before the first frame and whenever the picture's size changes. Nothing is acquired."""

    @abstractmethod
    def step(self, frame: Frame) -> None:
        """Advance by one frame. OpenCL only."""

    def paint(self, view: View) -> None:  # noqa: B027
        """Drawing that OpenCL does, in the same hand-over as `step`, and also while paused."""

    @abstractmethod
    def draw(self, view: View) -> None:
        """Fill `view.target`. GL only."""

    def bounds(self) -> tuple[Sequence[float], float]:
        """The centre and radius of what the camera should frame."""
        return (0, 0, 0), 1

    def on_input(self, event: InputEvent) -> bool:
        """True if the scene used the event, which keeps it from the camera and the window's own keys."""
        return False

    def reset(self) -> None:
        """Go back to the start. A scene that does not define this is closed and built again."""
        raise NotImplementedError

    def summary(self) -> Mapping[str, object]:
        """Facts for the run's report, asked for after the last frame."""
        return {}

    def verify(self) -> Sequence[Check]:
        """Compare what the device computed with a reference. Nothing is acquired."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Release GL objects. The loop closes those in `shared` afterwards."""


class Extras:
    """What only a built-in scene tells the loop. As it stands, it is the answer for a user's scene.

    It is apart from `Scene`, so that a user's subclass may give any of these names a meaning of its own.
    """

    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    restarts: bool = True  # in a window, when the action is over
    adjustable: Sequence[str] = ()  # parameters that are read afresh each frame, so a slider needs no rebuild

    @property
    def unused(self) -> Mapping[str, str]:
        """Parameters that this run has no use for, each with the reason. `camera` counts as one."""
        return {}

    def set_fps(self, fps: float) -> None:
        """Called before the first frame. It may change `duration_seconds`."""

    def readings(self) -> Mapping[str, str]:
        """For the overlay, which asks about twice a second."""
        return {}

    def in_use(self) -> Mapping[str, object]:
        """The values chosen for parameters that were left unset."""
        return {}

    def late_warnings(self) -> Sequence[str]:
        """Asked for after the last frame."""
        return ()

    def run_checks(self) -> Sequence[Check]:
        """Of the whole run. They judge the user's settings, so no driver is held to them."""
        return ()

    def save(self) -> None:
        """Write what the user asked to keep, after the last frame."""


class BuiltInScene(Scene, Extras):
    @abstractmethod
    def expected_picture(self, view: View) -> NDArray[np.float64]:
        """What the last frame should look like, from NumPy: upright rows of RGB between 0 and 1."""


def extras_of(scene: Scene) -> Extras:
    return scene if isinstance(scene, BuiltInScene) else Extras()
