"""What the frame loop asks of a scene, and what it hands to one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

if TYPE_CHECKING:
    import numpy as np
    import pyopencl as cl
    from numpy.typing import NDArray

    from interop.demo.render.camera import CameraState, Vector, World
    from interop.demo.render.marks import Mark
    from interop.demo.render.view import View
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
    """Places are measured from the picture's centre in half heights, rightwards and upwards."""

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
    antialias: bool | None = (
        None  # multisampling, in demos. None is on if the first frame uses the depth test
    )

    camera: str = "still"
    up: Literal["y", "z"] = "y"
    azimuth_degrees: float = 0
    elevation_degrees: float = 25

    def __init_subclass__(cls, **options: Any) -> None:
        """A plain class of annotated parameters becomes a frozen dataclass."""
        super().__init_subclass__(**options)
        declared = vars(cls).get("Parameters")
        if getattr(declared, "__annotations__", None) and "__dataclass_fields__" not in vars(declared):
            inherited = getattr(declared, "__dataclass_params__", None)
            dataclass(frozen=not inherited or inherited.frozen)(declared)  # type: ignore[arg-type]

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

    def log_values(self) -> Mapping[str, float]:
        """Columns for `--log`, asked for after each `step`, in its hand-over. One named `time` replaces the usual."""
        return {}

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """For `Player.state`. Nothing is acquired."""
        return {}

    def verify(self) -> Sequence[Check]:
        """Compare what the device computed with a reference. Nothing is acquired."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Release GL objects. The loop closes those in `shared` afterwards."""


@dataclass(frozen=True)
class Shot:
    """Where a run stands, apart from its scene."""

    frame: int  # how many have been made, earlier runs' included
    pace: float
    camera: CameraState


class Extras:
    """What only a built-in scene tells the loop. As it stands, it is the answer for a user's scene.

    It is apart from `Scene`, so that a user's subclass may give any of these names a meaning of its own.
    """

    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    restarts: bool = True  # in a window, when the action is over
    world: World | None = None  # if its lengths are not the user's, or have a meaning
    resumed: Shot | None = None  # that it carries on from
    has_marks: bool = False

    @property
    def unused(self) -> Mapping[str, str]:
        """Parameters that this run has no use for, each with the reason. `camera` counts as one."""
        return {}

    def set_fps(self, fps: float, pace: float) -> None:
        """As in a Frame, before the first and when the pace changes. It may change `duration_seconds`."""

    def parameters_changed(self, old: Any) -> None:
        """Live ones, between frames."""

    def points_to_frame(self) -> NDArray[np.floating] | None:
        """In a demo, these take the place of `bounds`: the camera fits them to the picture's shape."""
        return None

    def places(self) -> Mapping[str, Sequence[float]]:
        """Of what the camera may be aimed at, by its name in `casefold`."""
        return {}

    def marks(self) -> Sequence[Mark]:
        return ()

    def time_text(self) -> str | None:
        """For a caption, if its time is not the video's."""
        return None

    def readings(self) -> Mapping[str, str]:
        """For the overlay, which asks about twice a second."""
        return {}

    def in_use(self) -> Mapping[str, object]:
        """The values chosen for parameters that were left unset."""
        return {}

    def steered_to(self) -> tuple[Mapping[str, object], int] | None:
        """If input has moved its picture, and not the camera: the parameters and the seconds that lead there."""
        return None

    def late_warnings(self) -> Sequence[str]:
        """Asked for after the last frame."""
        return ()

    def require_accuracy(self) -> None:
        """Raise an error if the run is not to be trusted. It is called after the last frame."""

    def run_checks(self) -> Sequence[Check]:
        """Of the whole run. They judge the user's settings, so no driver is held to them."""
        return ()

    def is_save_due(self, frame: int) -> bool:
        return False

    def save(self, shot: Shot) -> None:
        """Write what the user asked to keep: when that is due, and after the last frame."""


class BuiltInScene(Scene, Extras):
    @classmethod
    def prepare(cls, parameters: Any, device: cl.Device, is_live: bool) -> None:
        """Before GL starts, with the likely device: it may begin, in a thread, what `for_audience` will need."""

    @classmethod
    def for_audience(cls, bridge: Bridge, parameters: Any, is_live: bool) -> Self:
        """As a demo builds it. Built plainly, it does the work and draws the pictures that baselines hold."""
        return cls(bridge, parameters)

    @abstractmethod
    def expected_picture(self, view: View) -> NDArray[np.float64]:
        """What the last frame should look like, from NumPy: upright rows of RGB between 0 and 1."""


def extras_of(scene: Scene) -> Extras:
    return scene if isinstance(scene, BuiltInScene) else Extras()
