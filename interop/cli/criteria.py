"""The options that say what a comparison is held to, beside FPS."""

import dataclasses
from typing import Annotated

import typer

from interop.demo.scenes.parameters import value_of
from interop.errors import UsageError
from interop.gate.analysis.criteria import Criteria, MetricName, OnChangedPicture

_LARGEST_GROWTH_PERCENT = 10_000


@dataclasses.dataclass(frozen=True)
class Holding:
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PERCENT",
            help="Fail if low_1, first_frame, build or memory gets worse by this much. Repeatable.",
        ),
    ] = None
    picture_tolerance: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[SCENE=]PERCENT",
            help="How much of a frame may plainly differ. Default: 0.5. Repeatable.",
        ),
    ] = None
    on_changed_picture: Annotated[
        str, typer.Option(metavar="auto|fail|report", help="auto: fail if both sides ran the same code.")
    ] = "auto"

    @property
    def given(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value and value != "auto"}

    def criteria(self) -> Criteria:
        if self.on_changed_picture not in list(OnChangedPicture):
            raise UsageError(
                f"--on-changed-picture is auto, fail or report, not {self.on_changed_picture!r}."
            )
        limits = {}
        for text in self.limit or ():
            name, equals, percent = (each.strip() for each in text.partition("="))
            if not equals or name not in list(MetricName):
                raise UsageError(
                    f"--limit is NAME=PERCENT with one of {', '.join(MetricName)}, not {text!r}."
                )
            most = 99 if name == MetricName.LOW_1 else _LARGEST_GROWTH_PERCENT
            limits[MetricName(name)] = value_of(f"--limit {name}", percent.rstrip("% "), float, 0.01, most)
        tolerances = {}
        for text in self.picture_tolerance or ():
            scene, _, percent = text.rpartition("=")
            tolerances[_name(scene.strip())] = value_of(
                "--picture-tolerance", percent.rstrip("% "), float, 0, 100
            )
        return Criteria(limits, tolerances, OnChangedPicture(self.on_changed_picture))


def _name(scene: str) -> str:
    """A scene's file may be given with its folders."""
    from interop.gate.targets.scene.pinned import name_of

    return name_of(scene) if scene else ""
