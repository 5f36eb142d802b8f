"""The names of the checks, and where each is. This loads no driver."""

from collections.abc import Sequence

from interop.scenes.builtin import BUILT_IN

_SHARING = "trial cl-to-gl gl-to-cl read-write odd-sizes texture-formats texture-sizes gl-busy cycles"
_COMPUTING = {
    "compiler": "vload3 vector-select conversions array-swizzles double-shuffle byte-stores "
    "barriers atomics no-arguments",
    "algorithms": "histogram radix-sort scan reduction matrix-product sobel mersenne-twister aes",
    "resources": "allocation local-memory group-size many-groups failed-allocation",
    "devices": "overlap",
    "extra": "optional-texture-formats bytewise-aes",
}
_SCENES = {
    label: f"{scene}:{settings}"
    for scene, description in BUILT_IN.items()
    for label, settings in description.verified.items()
}


def needs_gl(name: str) -> bool:
    return name.startswith(("sharing/", "scenes/")) or "texture" in name


def checks(transports: Sequence[str], scenes: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each name: its module in this package, its function there, and that function's arguments."""
    found: dict[str, tuple[str, ...]] = {}
    for transport in transports:
        found |= {f"sharing/{transport}/{name}": ("sharing", name, transport) for name in _SHARING.split()}
    for label, spec in ({spec: spec for spec in scenes} or _SCENES).items():
        found |= {f"scenes/{label}/{name}": ("scenes", name, spec) for name in ("numbers", "picture")}
    for group, names in _COMPUTING.items():
        found |= {f"{group}/{name}": (group, name) for name in names.split()}
    return found
