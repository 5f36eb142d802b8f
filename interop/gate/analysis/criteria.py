"""What the user holds a comparison to, beside the threshold of FPS."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

PICTURE_TOLERANCE_PERCENT = 0.5  # of the frame


class MetricName(enum.StrEnum):
    LOW_1 = "low_1"
    FIRST_FRAME = "first_frame"
    BUILD = "build"
    MEMORY = "memory"


class OnChangedPicture(enum.StrEnum):
    AUTO = "auto"  # it fails if both sides ran the same code
    FAIL = "fail"
    REPORT = "report"


@dataclass(frozen=True)
class Criteria:
    limits_percent: Mapping[MetricName, float] = field(default_factory=dict)
    picture_tolerances_percent: Mapping[str, float] = field(default_factory=dict)  # by scene; "" for all
    on_changed_picture: OnChangedPicture = OnChangedPicture.AUTO

    def picture_tolerance_percent(self, scene: str) -> float:
        """Of the names that fit this scene, the longest decides."""
        fitting = [name for name in self.picture_tolerances_percent if not name or is_named(scene, name)]
        if not fitting:
            return PICTURE_TOLERANCE_PERCENT
        return self.picture_tolerances_percent[max(fitting, key=len)]


USUAL = Criteria()


def is_named(scene: str, name: str) -> bool:
    """`nbody` also names `nbody:bodies=512`, and `simplegl` both of the suite's."""
    return scene == name or scene.startswith((f"{name}:", f"{name}-"))
