"""The worker that runs checks, answering once for each."""

import contextlib
import importlib
from typing import Any

import numpy as np

from interop.compute.failures import status_of
from interop.errors import UsageError
from interop.system import workers
from interop.verify import catalog
from interop.verify.checks.rig import Rig, SkipError


def outcome(rig: Rig, module: str, function: str, *arguments: str) -> tuple[str, str]:
    check = getattr(importlib.import_module(f"interop.verify.checks.{module}"), function.replace("-", "_"))
    rig.random = np.random.default_rng(0)
    try:
        parts = list(check(rig, *arguments))
    except SkipError as reason:
        return "skip", str(reason)
    except Exception as error:
        if isinstance(error, UsageError) and module == "scenes" and rig.request["scenes"]:
            return "bad-input", str(error)  # in the user's scene or its parameters, not in the driver
        return status_of(error), str(error) or type(error).__name__
    if wrong := [part for part in parts if not part.passed]:
        return "wrong-result", "\n".join(f"{part.name}: {part.detail}" for part in wrong[:5])
    return "pass", ", ".join(dict.fromkeys(part.name for part in parts))


def main() -> None:
    with workers.serving(dict[str, Any]) as (request, reply), contextlib.closing(Rig(request)) as rig:
        checks = catalog.checks(request["transports"], request["scenes"])
        for name in request["names"]:
            status, detail = outcome(rig, *checks[name])
            reply({"status": status, "detail": detail})
            if status not in ("pass", "skip"):
                return


if __name__ == "__main__":
    main()
