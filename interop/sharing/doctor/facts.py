"""What `doctor` finds. The fields are the keys of its JSON, so none may be renamed or removed."""

from typing import Literal

from msgspec import Struct


class DeviceFacts(Struct, frozen=True, kw_only=True):
    index: int | None  # None: its driver had to be asked alone
    name: str
    type: Literal["cpu", "gpu"]
    platform: str
    platform_version: str
    driver_version: str
    library: str | None
    compute_units: int
    memory_bytes: int
    max_allocation_bytes: int
    local_memory_bytes: int
    max_group_size: int
    max_image_size: tuple[int, int] | None
    doubles: bool
    advertises_gl_sharing: bool


class DisplayFacts(Struct, frozen=True, kw_only=True):
    kind: str
    works: bool = True
    determined: bool = True  # False: it was still at work when the time ran out
    reason: str = ""  # why it does not work


class WorkingDisplayFacts(DisplayFacts, frozen=True, kw_only=True):
    binding: str | None
    renderer: str
    version: str
    software: bool
    max_texture_size: int
    max_samples: int
    max_color_texture_samples: int
    max_depth_texture_samples: int


class EncoderFacts(Struct, frozen=True, kw_only=True):
    name: str
    works: bool
    determined: bool
    reason: str
    fix: str


class TransportFacts(Struct, frozen=True, kw_only=True):
    name: str
    works: bool  # for buffers
    textures: bool
    determined: bool
    reason: str
    fix: str
    display: str | None


class Facts(Struct, frozen=True, kw_only=True):
    interop: str
    system: str
    packages: dict[str, str]
    gpus: list[str]
    devices: list[DeviceFacts]
    displays: list[DisplayFacts]
    libraries: list[str]
    variables: dict[str, str]
    encoders: list[EncoderFacts]
    cl_device: str | None  # this and the next two: where the transports were tried
    gl_renderer: str | None
    display: str | None
    transports: list[TransportFacts]
    findings: list[str]
    determined: bool
