"""The child process of conda.py. It reads one request, and prints one reply."""

import asyncio
import os
import re
import textwrap
from pathlib import Path

import rattler
from rattler import exceptions

from interop.gate.drivers.conda import Reply, Request
from interop.system.channel import Channel

_MOST_VERSIONS_LISTED = 8
_LONGEST_REASON = 300


async def _install(request: Request, downloads: Path) -> Reply:
    gateway = rattler.Gateway(cache_dir=downloads / "index", show_progress=request.shows_progress)
    try:
        records = await rattler.solve(
            [request.channel], request.specs, gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
        return Reply(error=await _unknown(request, gateway) or _one_line(error), is_unknown=True)
    await rattler.install(
        records,
        request.prefix,
        cache_dir=downloads / "packages",
        execute_link_scripts=False,
        show_progress=request.shows_progress,
    )
    return Reply(packages=sorted(f"{each.name.normalized}={each.version}={each.build}" for each in records))


async def _unknown(request: Request, gateway: rattler.Gateway) -> str:
    """Which name or version the channel lacks, if it lacks one."""
    platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]
    for spec in request.specs:
        name = re.split(r"[=<>!~]", spec)[0]
        by_platform = await gateway.query([request.channel], platforms, [name], recursive=False)
        records = [record for each in by_platform for record in each]
        if not records:
            return f"it has no package {name} for {platforms[0]}."
        if not any(rattler.MatchSpec(spec).matches(record) for record in records):
            versions = sorted({record.version for record in records})[-_MOST_VERSIONS_LISTED:]
            return f"its newest versions of {name} are {', '.join(map(str, versions))}."
    return ""


def _without_secrets(text: str) -> str:
    """Return text with only the host of each URL, since a mirror's user, path or query may hold a token."""
    for variable, value in os.environ.items():
        if "@" in value and (variable == "INTEROP_CONDA_FORGE" or variable.lower().endswith("_proxy")):
            text = text.replace(value, variable)  # one that is malformed is quoted as it was given
    return re.sub(r"\b(?!file:)(\w+://)(?:\S*@)?([^/\s?#]+)[^\s)']*", r"\1\2", text)


def _one_line(error: Exception) -> str:
    """With its start, which says what failed, and its end, which says why."""
    text = " ".join(re.sub(r"[│├└─]", " ", _without_secrets(str(error))).split())
    lines = textwrap.wrap(text, _LONGEST_REASON // 2)
    if len(lines) <= 2:
        return text
    end = text[-_LONGEST_REASON // 2 :].partition(" ")[2]
    return f"{lines[0]} … {end}"


def main(channel: Channel) -> None:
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
