"""What the frame loop asks of a scene, and what it hands to one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from interop.demo.render.view import Marker, Targets, UserUnits, Vector, View

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np
    from numpy.typing import NDArray

    from interop.demo.render.camera import Shot
    from interop.sharing.bridge import Bridge
    from interop.sharing.checks import Check
    from interop.sharing.shared import Shared


@dataclass(frozen=True)
class Frame:
    """Time in a scene comes from the frame's number, never from a clock, so that every run is the same."""

    number: int  # from 0, and again after a reset
    fps: float  # frames to a second of the action. In slow motion, that is more than the video's rate
    shift_seconds: float = 0  # keeps `seconds` from jumping when the pace changes

    @property
    def seconds(self) -> float:
        return self.number / self.fps + self.shift_seconds

    def steps(self, per_second: float) -> range:
        """Return the numbers of the steps that fall in this frame, for a scene that takes so many a second."""
        end_seconds = (self.number + 1) / self.fps + self.shift_seconds
        return range(round(self.seconds * per_second), round(end_seconds * per_second))


InputKind = Literal["drag", "scroll", "key", "press", "release", "move", "key_release"]
Button = Literal["left", "middle", "right"]
Modifier = Literal["shift", "control", "alt", "meta"]


@dataclass(frozen=True)
class InputEvent:
    """Positions are measured from the picture's centre in half heights, rightwards and upwards."""

    kind: InputKind
    x: float = 0
    y: float = 0
    dx: float = 0
    dy: float = 0  # of a scroll: the wheel's clicks, away from the user
    key: str = ""  # a lower-case character, or a name such as "space" or "left"
    button: Button = "left"  # of a press, a release or a drag
    modifiers: frozenset[Modifier] = frozenset()
    # The eye, and the unit vector from it through the pointer, in the scene's coordinates.
    ray: tuple[Vector, Vector] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class SceneInfo:
    """What a scene tells a demo about the run so far."""

    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    unused: Mapping[str, str] = field(default_factory=dict)  # why a parameter or an option has no effect
    chosen: Mapping[str, object] = field(
        default_factory=dict
    )  # the values of parameters that were left unset
    units: UserUnits = UserUnits()
    resumed: Shot | None = None  # from a snapshot
    # If input has moved the scene and not the camera: the parameters that lead there, and after how many seconds.
    steered_to: tuple[Mapping[str, object], int] | None = None


@dataclass(frozen=True)
class SceneTime:
    """How far a scene has come. `value` and `per_frame` are in the scene's own unit of time."""

    value: float
    per_frame: float
    text: str  # with its unit, which may be one that reads better than the scene's
    number: float  # in the unit of the text

    def __format__(self, spec: str) -> str:
        return format(self.number, spec) if spec else self.text


@dataclass(frozen=True)
class Subjects:
    """What a demo's camera and annotations follow in one frame, in the scene's coordinates."""

    points_to_frame: NDArray[np.floating] | None = (
        None  # replace `bounds`, and are fitted to the picture's shape
    )
    targets: Targets = Targets()
    markers: Sequence[Marker] = ()


class Scene(ABC):
    """Something that OpenCL computes and GL draws. The loop does the hand-over and the timing."""

    @dataclass(frozen=True)
    class Parameters:
        """Replace it with a class of annotated ints, floats, bools, strings, paths and Literals."""

    workload_version: int = 1  # raise it when a change makes FPS incomparable with earlier runs
    chaotic: ClassVar[bool] = False  # rounding errors grow, so only the first pictures are compared
    shared: Sequence[Shared[Any, Any]] = ()  # acquired around `step`, `bounds` and `paint`
    duration_seconds: float | None = None  # when the action is over: a video ends, a window starts again
    # The kinds of event that `on_input` gets. It gets drags with other buttons than the left only with "press".
    input_kinds: Collection[InputKind] = ("drag", "scroll", "key")
    # Whether demos multisample. With None, they do if the first frame uses the depth test.
    antialias: bool | None = None

    camera: str = "still"
    up: Literal["y", "z"] = "y"
    azimuth_degrees: float = 0
    elevation_degrees: float = 25

    def __init_subclass__(cls, **options: Any) -> None:
        """Turn a plain class of annotated parameters into a frozen dataclass."""
        super().__init_subclass__(**options)
        declared = vars(cls).get("Parameters")
        if getattr(declared, "__annotations__", None) and "__dataclass_fields__" not in vars(declared):
            inherited = getattr(declared, "__dataclass_params__", None)
            dataclass(frozen=not inherited or inherited.frozen)(declared)  # type: ignore[arg-type]

    def __init__(self, bridge: Bridge, parameters: Any) -> None:
        self.bridge, self.parameters = bridge, parameters

    def resize(self, size: tuple[int, int]) -> None:  # noqa: B027
        """Prepare for pictures of this size, before the first frame and at each change. Nothing is acquired."""

    @abstractmethod
    def step(self, frame: Frame) -> None:
        """Advance by one frame, using only OpenCL."""

    def paint(self, view: View) -> None:  # noqa: B027
        """Draw with OpenCL. This runs in the same hand-over as `step`, and also while paused."""

    @abstractmethod
    def draw(self, view: View) -> None:
        """Fill `view.target`, using only GL."""

    def bounds(self) -> tuple[Sequence[float], float]:
        """Return the centre and radius of what the camera should frame."""
        return (0, 0, 0), 1

    def on_input(self, event: InputEvent) -> bool:
        """Return True if the scene used the event, which keeps it from the camera and the window's own keys."""
        return False

    def reset(self) -> None:
        """Go back to the start. A scene that does not define this is closed and built again."""
        raise NotImplementedError

    def summary(self) -> Mapping[str, object]:
        """Return more keys for the run's result, after the last frame."""
        return {}

    def log_values(self) -> Mapping[str, float]:
        """Return columns for `--log`, after each `step` and in its hand-over. `time` replaces the usual one."""
        return {}

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """Return the arrays for `Player.state`. Nothing is acquired."""
        return {}

    def verify(self) -> Sequence[Check]:
        """Compare what the device computed with a reference. Nothing is acquired."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Release GL objects. The loop closes those in `shared` afterwards."""

    def expected_picture(self, view: View) -> NDArray[np.float64] | None:
        """Return the last frame as NumPy draws it, if the scene can: RGB from 0 to 1, with the top row first."""
        return None

    # The built-in scenes use the rest. The prefix keeps these from clashing with the names in users' scenes.

    @classmethod
    def demo_create(cls, bridge: Bridge, parameters: Any, is_live: bool) -> Self:
        """Build the scene for a demo. Built plainly, it does the work and draws the pictures that baselines hold."""
        return cls(bridge, parameters)

    def demo_configure(self, fps: float, pace: float) -> None:  # noqa: B027
        """Take up the Frame's `fps`, the pace and the live parameters: at the start, and when any changes."""

    def demo_info(self) -> SceneInfo:
        return SceneInfo()

    def demo_subjects(self) -> Subjects:
        return Subjects()

    def demo_time(self) -> SceneTime | None:
        """Return the time, if it is not counted in seconds of the action."""
        return None

    def demo_readings(self) -> Mapping[str, str]:
        """Return rows for the overlay, which asks about twice a second."""
        return {}

    def demo_review(self, verifies: bool) -> Sequence[Check]:
        """Judge the whole run: return checks if the user `verifies`, and otherwise raise an error if it is wrong.

        These judge the user's settings, so no driver is held to them.
        """
        return ()

    def demo_save(self, shot: Shot, path: Path) -> None:  # noqa: B027
        """Write a snapshot, if the scene's description has snapshots."""
