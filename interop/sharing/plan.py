"""What a bridge is built from."""

from dataclasses import dataclass, field

import pyopencl as cl


@dataclass(frozen=True)
class Plan:
    device: cl.Device
    buffers: str
    textures: str
    passed_over: dict[str, str] = field(default_factory=dict)  # better transports, and why not
    textures_passed_over: dict[str, str] = field(default_factory=dict)
    devices_passed_over: dict[str, str] = field(default_factory=dict)
    strict: bool = False  # the transport was asked for by name, so a new buffer may not fall back
    strict_textures: bool = False  # nor may a new texture, as in a trial
    profiling: bool = False  # events carry device times, which costs some drivers speed
