"""The user's criteria for a comparison, apart from the threshold of FPS."""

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
        """Return the tolerance that was given under the longest name that fits this scene."""
        fitting = [name for name in self.picture_tolerances_percent if not name or is_named(scene, name)]
        if not fitting:
            return PICTURE_TOLERANCE_PERCENT
        return self.picture_tolerances_percent[max(fitting, key=len)]


DEFAULT_CRITERIA = Criteria()


def is_named(scene: str, name: str) -> bool:
    """Return whether the name fits the scene, as `nbody` fits `nbody:bodies=512` and `simplegl` `simplegl-small`."""
    return scene == name or scene.startswith((f"{name}:", f"{name}-"))
