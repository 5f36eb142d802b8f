"""Installing packages from conda-forge with py-rattler, which needs neither conda nor root.

It runs in a child process: its threads go on writing after Ctrl-C, so only a kill lets the folder be cleared.
"""

from __future__ import annotations

import hashlib
import importlib.util
import math
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from interop.errors import MachineError, UsageError
from interop.system import workers

# With no channel, URL or options, so that it can only mean a package of conda-forge.
_SPEC = re.compile(r"[a-z0-9_][a-z0-9_.-]*(?P<version>(==?|[<>]=?|[!~]=)[0-9][\w.*+,<>=!]*)?", re.ASCII)


class Request(msgspec.Struct, frozen=True):
    channel: str
    specs: list[str]
    prefix: str
    shows_progress: bool


class Reply(msgspec.Struct, frozen=True):
    packages: list[str] = []
    error: str = ""
    is_unknown: bool = False  # the channel answered, and cannot meet the request


def is_spec(text: str) -> bool:
    return bool(_SPEC.fullmatch(text))


def is_versioned_spec(text: str) -> bool:
    """Such as mesalib=26.1, which stands for a profile."""
    return bool((found := _SPEC.fullmatch(text)) and found["version"])


def driver_name(specs: Sequence[str]) -> str:
    """Under which these packages are installed when a profile asks for them."""
    text = " ".join(sorted(specs))
    return f"{re.sub(r'[^A-Za-z0-9.]+', '-', text).lstrip('-')[:60]}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def install(specs: Sequence[str], prefix: Path, shows_progress: bool) -> list[str]:
    """Gives every package installed, as name=version=build."""
    if not importlib.util.find_spec("rattler"):
        raise MachineError("Installing from conda-forge needs py-rattler: pip install py-rattler")
    channel = os.environ.get("INTEROP_CONDA_FORGE") or "conda-forge"
    request, wanted = Request(channel, list(specs), str(prefix), shows_progress), " ".join(specs)
    with workers.Worker("interop.gate.drivers.conda_worker", request, stderr=sys.stderr) as worker:
        try:
            reply = worker.receive(Reply, math.inf)
        except workers.NoReplyError as error:
            raise MachineError(f"The installer of {wanted} {error.ended.how}.") from None
    if reply.is_unknown:
        raise UsageError(f"conda-forge cannot supply {wanted}: {reply.error}")
    if reply.error:
        raise MachineError(f"{wanted} could not be installed from conda-forge: {reply.error}")
    return reply.packages
