"""What the frame loop asks of a scene, and what it hands to one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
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


@dataclass(frozen=True)
class Extras:
    """What only a built-in scene tells the loop."""

    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    # Parameters that this run has no use for, each with the reason. `camera` counts as one.
    unused: Mapping[str, str] = field(default_factory=dict)
    set_fps: Callable[[float], object] = float  # before the first frame. It may change `duration_seconds`
    # After the last frame. The checks judge the user's settings, so no driver is held to them.
    late_warnings: Callable[[], Sequence[str]] = tuple
    run_checks: Callable[[], Sequence[Check]] = tuple
    restarts: bool = True  # in a window, when the action is over
    save: Callable[[], object] = tuple  # what the user asked to keep, after the last frame
    # For the overlay:
    adjustable: Sequence[str] = ()  # parameters that are read afresh each frame
    readings: Callable[[], Mapping[str, str]] = dict  # asked for about twice a second
    in_use: Callable[[], Mapping[str, Any]] = dict  # the values chosen for parameters that were left unset


class Scene(ABC):
    """Something that OpenCL computes and GL draws. The loop does the hand-over and the timing."""

    @dataclass(frozen=True)
    class Parameters:
        """Replace it with a frozen dataclass of ints, floats, bools, strings, paths and Literals."""

    workload_version: ClassVar[int] = 1  # raise it when a change makes FPS incomparable with earlier runs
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

    def _interop_extras(self) -> Extras:
        """Under one name, which no subclass will take by chance."""
        return Extras()
