"""The names of the checks. It imports none of them, so the process that lists them needs no GPU package."""

import fnmatch
from collections.abc import Sequence

from interop.demo.scenes.specs import BUILT_IN
from interop.errors import UsageError
from interop.gate.verify.messages import CheckCall

_FOR_EACH_TRANSPORT = (
    "trial cl_to_gl gl_to_cl read_write odd_sizes texture_formats texture_sizes gl_busy cycles"
)
_FOR_EACH_SCENE = "numbers picture"
# The first part of the checks' names, their module, and their functions.
_OTHERS = [
    ("compiler", "compiler", "vload3 vector_select conversions array_swizzles double_shuffle"),
    ("compiler", "compiler", "byte_stores barriers atomics no_arguments"),
    ("algorithms", "algorithms", "histogram radix_sort scan reduction matrix_product sobel"),
    ("algorithms", "algorithms", "mersenne_twister aes bitonic_sort haar_transform floyd_warshall"),
    ("algorithms", "finance", "sobol asian_option black_scholes binomial_option"),
    ("resources", "resources", "allocation local_memory group_size many_groups failed_allocation"),
    ("devices", "resources", "overlap"),
    # Drivers in current distributions are known to fail these, so they run only on request.
    ("extra", "sharing", "optional_texture_formats"),
    ("extra", "algorithms", "bytewise_aes"),
]


def checks(transports: Sequence[str], users_scenes: Sequence[str] = ()) -> dict[str, CheckCall]:
    """Return every check by its name, in the order in which they run."""
    calls = {}

    def add(prefix: str, module: str, functions: str, *arguments: str) -> None:
        runs_users_scene = module == "scenes" and bool(users_scenes)
        for function in functions.split():
            name = f"{prefix}/{function.replace('_', '-')}"
            calls[name] = CheckCall(module, function, arguments, runs_users_scene)

    for transport in transports:
        add(f"sharing/{transport}", "sharing", _FOR_EACH_TRANSPORT, transport)
        # The gate leaves this group out: its scenes use no such images, and older baselines lack the check.
        add(f"images/{transport}", "sharing", "texture_kinds", transport)
    for label, spec in ({spec: spec for spec in users_scenes} or _built_in_scenes()).items():
        add(f"scenes/{label}", "scenes", _FOR_EACH_SCENE, spec)
    for prefix, module, functions in _OTHERS:
        add(prefix, module, functions)
    return calls


def _built_in_scenes() -> dict[str, str]:
    return {
        label: f"{scene}:{settings}"
        for scene, description in BUILT_IN.items()
        for label, settings in description.verified.items()
    }


def matching(calls: dict[str, CheckCall], patterns: Sequence[str]) -> dict[str, CheckCall]:
    """Return the checks whose names hold a pattern or match it with *, or all of them if there is no pattern."""
    chosen = set()
    for pattern in patterns or ["*"]:
        wanted = pattern.lower()
        names = {
            name for name in calls if wanted in name.lower() or fnmatch.fnmatchcase(name.lower(), wanted)
        }
        if not names:
            raise UsageError(f"No check matches {pattern!r}. `interop verify --list` names them.")
        chosen |= names
    return {name: call for name, call in calls.items() if name in chosen}


def is_unrequested_extra(name: str, patterns: Sequence[str]) -> bool:
    group, _, short_name = name.partition("/")
    return group == "extra" and not any("extra" in pattern or pattern == short_name for pattern in patterns)
