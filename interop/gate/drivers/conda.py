"""Installing packages from conda-forge with py-rattler, which needs neither conda nor root.

This module is also the worker that does it. rattler's threads go on writing after Ctrl-C, so only a kill lets the
folder be cleared.
"""

from __future__ import annotations

import hashlib
import importlib.util
import math
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from interop.errors import MachineError, UsageError
from interop.system import workers
from interop.system.channel import Channel

if TYPE_CHECKING:
    import rattler

_MAX_VERSIONS_LISTED = 8
_LONGEST_REASON = 300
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
    """Return whether it is a spec such as mesalib=26.1, which stands for a profile."""
    return bool((found := _SPEC.fullmatch(text)) and found["version"])


def driver_name(specs: Sequence[str]) -> str:
    """Return the name under which these packages are installed when a profile asks for them."""
    text = " ".join(sorted(specs))
    return f"{re.sub(r'[^A-Za-z0-9.]+', '-', text).lstrip('-')[:60]}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def install(specs: Sequence[str], prefix: Path, shows_progress: bool) -> list[str]:
    """Install the packages, and return all that came, as name=version=build."""
    if not importlib.util.find_spec("rattler"):
        raise MachineError("Installing from conda-forge needs py-rattler: pip install py-rattler")
    channel = os.environ.get("INTEROP_CONDA_FORGE") or "conda-forge"
    request, wanted = Request(channel, list(specs), str(prefix), shows_progress), " ".join(specs)
    with workers.Worker(__name__, request, stderr=None) as worker:  # where its progress bars go
        try:
            reply = worker.receive(Reply, math.inf)
        except workers.NoReplyError as error:
            raise MachineError(f"The installer of {wanted} {error.ended.how}.") from None
    if reply.is_unknown:
        raise UsageError(f"conda-forge cannot supply {wanted}: {reply.error}")
    if reply.error:
        raise MachineError(f"{wanted} could not be installed from conda-forge: {reply.error}")
    return reply.packages


def main(channel: Channel) -> None:
    import asyncio

    request = channel.receive(Request)
    try:
        # Beside the prefix, so that files are linked and not copied, and go when a failed install does.
        downloads = Path(request.prefix).with_name("downloads")
        downloads.mkdir()
        os.environ["TMPDIR"] = str(downloads)
        reply = asyncio.run(_install(request, downloads))
    except Exception as error:  # rattler's errors have no common base
        reply = Reply(error=_one_line(error))
    channel.send(reply)


async def _install(request: Request, downloads: Path) -> Reply:
    import rattler.exceptions

    gateway = rattler.Gateway(cache_dir=downloads / "index", show_progress=request.shows_progress)
    try:
        records = await rattler.solve(
            [request.channel], request.specs, gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
    except (rattler.exceptions.SolverError, rattler.exceptions.InvalidMatchSpecError) as error:
        return Reply(error=await _what_is_lacking(request, gateway) or _one_line(error), is_unknown=True)
    await rattler.install(
        records,
        request.prefix,
        cache_dir=downloads / "packages",
        execute_link_scripts=False,
        show_progress=request.shows_progress,
    )
    return Reply(
        packages=sorted(f"{record.name.normalized}={record.version}={record.build}" for record in records)
    )


async def _what_is_lacking(request: Request, gateway: rattler.Gateway) -> str:
    """Return which name or version the channel lacks, if it lacks one."""
    import rattler

    platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]
    for spec in request.specs:
        name = re.split(r"[=<>!~]", spec)[0]
        by_platform = await gateway.query([request.channel], platforms, [name], recursive=False)
        records = [record for of_platform in by_platform for record in of_platform]
        if not records:
            return f"it has no package {name} for {platforms[0]}."
        if not any(rattler.MatchSpec(spec).matches(record) for record in records):
            versions = sorted({record.version for record in records})[-_MAX_VERSIONS_LISTED:]
            return f"its newest versions of {name} are {', '.join(map(str, versions))}."
    return ""


def _without_secrets(text: str) -> str:
    """Return text with only the host of each URL, since a mirror's user, path or query may hold a token."""
    for variable, value in os.environ.items():
        if "@" in value and (variable == "INTEROP_CONDA_FORGE" or variable.lower().endswith("_proxy")):
            text = text.replace(value, variable)  # one that is malformed is quoted as it was given
    return re.sub(r"\b(?!file:)(\w+://)(?:\S*@)?([^/\s?#]+)[^\s)']*", r"\1\2", text)


def _one_line(error: Exception) -> str:
    """Return the error's start, which says what failed, and its end, which says why."""
    text = " ".join(re.sub(r"[│├└─]", " ", _without_secrets(str(error))).split())
    lines = textwrap.wrap(text, _LONGEST_REASON // 2)
    if len(lines) <= 2:
        return text
    end = text[-_LONGEST_REASON // 2 :].partition(" ")[2]
    return f"{lines[0]} … {end}"
