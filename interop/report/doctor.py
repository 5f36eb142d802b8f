"""`doctor`'s findings as plain text, fit to paste into a bug report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def lines(facts: Mapping[str, Any]) -> Iterator[str]:
    yield f"interop {facts['interop']} on {facts['system']}"
    yield "  " + ", ".join(f"{name} {version}" for name, version in facts["packages"].items())
    yield f"  GPUs on the bus: {', '.join(facts['gpus']) or 'none found'}"
    sections = {
        "OpenCL devices": [line for device in facts["devices"] for line in _device(device)],
        "OpenGL": [line for display in facts["displays"] for line in _display(display)],
        "Libraries loaded": facts["libraries"],
        "Variables that affect drivers": [f"{name}={value}" for name, value in facts["variables"].items()],
        "Encoders": list(_encoders(facts["encoders"])),
        f"Transports on {facts['cl_device'] or 'no device'}, display {facts['display'] or 'none'}": [
            line for transport in facts["transports"] for line in _transport(transport, facts["display"])
        ],
        "Findings": [f"- {finding}" for finding in facts["findings"]],
    }
    if not facts["devices"] and not facts["determined"]:
        sections["OpenCL devices"] = ["not determined"]
    for title, body in sections.items():
        yield f"\n{title}"
        yield from (f"  {line}" for line in body or ["none"])


def _failure(part: Mapping[str, Any]) -> str:
    return f"no: {part['reason']}" if part["determined"] else str(part["reason"])


def _encoders(encoders: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for encoder in encoders:
        yield f"{encoder['name']:<18} {'works' if encoder['works'] else _failure(encoder)}"
    yield from dict.fromkeys(encoder["fix"] for encoder in encoders if encoder["fix"])


def _size(size_bytes: int) -> str:
    unit, scale = next(
        each for each in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10), ("B", 0)) if size_bytes >= each[1]
    )
    return f"{size_bytes / (scale or 1):.4g} {unit}"


def _device(device: Mapping[str, Any]) -> Iterator[str]:
    image = "images to {}x{}".format(*device["max_image_size"]) if device["max_image_size"] else "no images"
    yield f"{'?' if device['index'] is None else device['index']}: {device['name']} ({device['type'].upper()})"
    yield f"   {device['platform']}, driver {device['driver_version']}; {' '.join(device['platform_version'].split())}"
    yield (
        f"   {device['compute_units']} units, memory {_size(device['memory_bytes'])}, largest allocation "
        f"{_size(device['max_allocation_bytes'])}, local memory {_size(device['local_memory_bytes'])}"
    )
    yield (
        f"   groups to {device['max_group_size']}, {image}, {'' if device['doubles'] else 'no '}doubles, "
        f"cl_khr_gl_sharing {'' if device['advertises_gl_sharing'] else 'not '}advertised"
    )


def _display(display: Mapping[str, Any]) -> Iterator[str]:
    kind = "window, hidden" if display["kind"] == "hidden" else display["kind"]
    if not display["works"]:
        yield f"{kind:<18} {_failure(display)}"
        return
    software = " (software)" if display["software"] else ""
    yield f"{kind:<18} {display['renderer']}{software}"
    yield (
        "{0:<18} {version} on {binding}; MSAA to {max_samples} samples ({max_color_texture_samples} in colour "
        "textures, {max_depth_texture_samples} in depth textures)".format("", **display)
    )


def _transport(transport: Mapping[str, Any], usual_display: str) -> Iterator[str]:
    if not transport["works"]:
        yield f"{transport['name']:<18} {_failure(transport)}"
        yield f"{'':<18} {transport['fix']}"
        return
    if transport["textures"]:
        what = "buffers and textures"
    elif transport["determined"]:
        what = f"buffers only: {transport['reason']}"
    else:
        what = f"buffers; textures {transport['reason']}"
    where = "" if transport["display"] == usual_display else f", with --display {transport['display']}"
    yield f"{transport['name']:<18} works{where}; {what}"
