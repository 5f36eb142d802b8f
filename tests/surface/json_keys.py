"""Holding a command's JSON to json_keys.txt."""

from pathlib import Path

_LINES = Path(__file__).with_suffix(".txt").read_text().splitlines()
_KEYS = {
    place: [set(part.split()) for part in keys.partition("|")[::2]]
    for places, _, keys in (line.partition(":") for line in _LINES if not line.startswith("#"))
    for place in places.split(", ")
}


def assert_pinned(place, value):
    if isinstance(value, list):
        for each in value:
            assert_pinned(place, each)
    elif isinstance(value, dict) and place in _KEYS:
        always, sometimes = _KEYS[place]
        if place == "run":  # a user's scene adds what it likes
            own = _KEYS.get(f"run {value['scene']}", (set(), set(value)))
            always, sometimes = always | own[0], own[1]
        assert always <= set(value) <= always | sometimes, f"{place}: {always ^ set(value)}"
        for key, each in value.items():
            assert_pinned(f"{place}.{key}", each)
