"""A simulation's time in words, for a caption."""

import math

from interop.demo.gravity.model import Model
from interop.system.tables import units

_UNITS = ("Gyr", "Myr", "years", "days", "hours", "s")
_CLIP_SECONDS = 10


def time_text(model: Model, time: float, time_per_frame: float) -> str:
    """The unit and the digits follow from the pace alone, so that the text stands still."""
    name, scale = "", 1.0
    if seconds := model.time_unit_seconds:
        sizes = {each: unit.si for each in _UNITS if (unit := units.parse(each))}
        own = [each for each, size in sizes.items() if math.isclose(size, seconds, rel_tol=1e-3)]
        span = _CLIP_SECONDS * model.time_per_second * seconds
        name = own[0] if own else next((each for each, size in sizes.items() if size <= span), "s")
        scale = 1 if own else seconds / sizes[name]
    step = time_per_frame * scale
    if not 1e-9 < step < 1e9:
        return f"{time * scale:.3e} {name}".strip()
    return f"{time * scale:,.{max(math.ceil(-math.log10(step)), 0)}f} {name}".strip()
