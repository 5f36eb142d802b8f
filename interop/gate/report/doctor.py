"""`doctor`'s findings as plain text, fit to paste into a bug report."""

from collections.abc import Iterator

from interop.sharing.doctor.facts import (
    DeviceFacts,
    DisplayFacts,
    EncoderFacts,
    Facts,
    TransportFacts,
    WorkingDisplayFacts,
)

_UNIT_BYTES = {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10}


def text(facts: Facts, quiet: bool = False) -> str:
    """Return the report. With `quiet`, it holds only the transports and the findings."""
    transports = [line for transport in facts.transports for line in _transport(transport, facts.display)]
    where = f"{facts.cl_device or 'no device'}, display {facts.display or 'none'}"
    conclusions = [
        _section(f"Transports on {where}", transports),
        _section("Findings", [f"- {finding}" for finding in facts.findings]),
    ]
    return "\n\n".join(conclusions if quiet else [*_machine(facts), *conclusions])


def _machine(facts: Facts) -> list[str]:
    packages = ", ".join(f"{name} {version}" for name, version in facts.packages.items())
    gpus = ", ".join(facts.gpus) or "none found"
    devices = [line for device in facts.devices for line in _device(device)]
    if not devices and not facts.determined:
        devices = ["not determined"]
    variables = [f"{name}={value}" for name, value in facts.variables.items()]
    return [
        _section(f"interop {facts.interop} on {facts.system}", [packages, f"GPUs on the bus: {gpus}"]),
        _section("OpenCL devices", devices),
        _section("OpenGL", [line for display in facts.displays for line in _display(display)]),
        _section("Libraries loaded", facts.libraries),
        _section("Variables that affect drivers", variables),
        _section("Encoders", list(_encoders(facts.encoders))),
    ]


def _section(title: str, lines: list[str]) -> str:
    return "\n  ".join([title, *(lines or ["none"])])


def _row(name: str, value: str) -> str:
    return f"{name:<18} {value}"


def _failure(part: DisplayFacts | EncoderFacts | TransportFacts) -> str:
    return f"no: {part.reason}" if part.determined else part.reason


def _encoders(encoders: list[EncoderFacts]) -> Iterator[str]:
    for encoder in encoders:
        yield _row(encoder.name, "works" if encoder.works else _failure(encoder))
    yield from dict.fromkeys(encoder.fix for encoder in encoders if encoder.fix)


def _size(size_bytes: int) -> str:
    for unit, unit_bytes in _UNIT_BYTES.items():
        if size_bytes >= unit_bytes:
            return f"{size_bytes / unit_bytes:.4g} {unit}"
    return f"{size_bytes} B"


def _device(device: DeviceFacts) -> Iterator[str]:
    index = "?" if device.index is None else device.index
    images = "images to {}x{}".format(*device.max_image_size) if device.max_image_size else "no images"
    doubles = "doubles" if device.doubles else "no doubles"
    advertised = "advertised" if device.advertises_gl_sharing else "not advertised"
    yield f"{index}: {device.name} ({device.type.upper()})"
    yield f"   {device.platform}, driver {device.driver_version}; {' '.join(device.platform_version.split())}"
    yield (
        f"   {device.compute_units} units, memory {_size(device.memory_bytes)}, largest allocation "
        f"{_size(device.max_allocation_bytes)}, local memory {_size(device.local_memory_bytes)}"
    )
    yield f"   groups to {device.max_group_size}, {images}, {doubles}, cl_khr_gl_sharing {advertised}"


def _display(display: DisplayFacts) -> Iterator[str]:
    kind = "window, hidden" if display.kind == "hidden" else display.kind
    if not isinstance(display, WorkingDisplayFacts):
        yield _row(kind, _failure(display))
        return
    yield _row(kind, f"{display.renderer} (software)" if display.software else display.renderer)
    yield _row(
        "",
        f"{display.version} on {display.binding}; MSAA to {display.max_samples} samples "
        f"({display.max_color_texture_samples} in colour textures, "
        f"{display.max_depth_texture_samples} in depth textures)",
    )


def _transport(transport: TransportFacts, usual_display: str | None) -> Iterator[str]:
    if not transport.works:
        yield _row(transport.name, _failure(transport))
        yield _row("", transport.fix)
        return
    if transport.textures:
        what = "buffers and textures"
    elif transport.determined:
        what = f"buffers only: {transport.reason}"
    else:
        what = f"buffers; textures {transport.reason}"
    where = "" if transport.display == usual_display else f", with --display {transport.display}"
    yield _row(transport.name, f"works{where}; {what}")
