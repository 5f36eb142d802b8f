"""GL programs from .glsl files.

One file holds every stage, each under `#ifdef VERTEX_SHADER`, `GEOMETRY_SHADER` or `FRAGMENT_SHADER`.
"""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path

import moderngl
import numpy as np

from interop.errors import BuildError
from interop.sharing.gl.calls import Calls
from interop.system import sources
from interop.system.inline import InlineSource

_STAGES = ("vertex", "geometry", "fragment")
_MAX_STAGES, _MAX_SOURCE_BYTES = 8, 2**14
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)
_LOCATION = re.compile(r"^(?:ERROR: )?(\d+)[:(](\d+)\)?", re.MULTILINE)  # Mesa and AMD 0:12, NVIDIA 0(12)


@dataclass(frozen=True)
class ShaderSource:
    path: Path | InlineSource
    stages: dict[str, str]  # the text of each stage that the file has
    files: tuple[Path, ...]  # the file and its includes


def read(path: Path | InlineSource, watch: sources.Watch | None = None) -> ShaderSource:
    source = sources.read(path, lambda line, number, _: f"#line {line} {number}", watch)
    version = _VERSION.search(source.text)
    head = version[0] if version else "#version 330 core"
    body = _VERSION.sub("", source.text)
    stages = {}
    for stage in _STAGES:
        macro = f"{stage.upper()}_SHADER"
        if macro in body:
            stages[stage] = f"{head}\n#define {macro}\n{body}"
    if "vertex" not in stages:
        name = path if isinstance(path, Path) else path.name
        raise BuildError(f"{name} has no vertex stage. Put it under #ifdef VERTEX_SHADER.")
    return ShaderSource(path, stages, source.files)


def link(gl: moderngl.Context, source: ShaderSource, varyings: tuple[str, ...] = ()) -> moderngl.Program:
    stages, files = source.stages, source.files
    try:
        program = gl.program(
            stages["vertex"],
            fragment_shader=stages.get("fragment"),
            geometry_shader=stages.get("geometry"),
            varyings=varyings,
        )
    except moderngl.Error as error:
        log = str(error).rpartition("====\n")[2].strip()
        log = _LOCATION.sub(lambda match: f"{files[min(int(match[1]), len(files) - 1)]}:{match[2]}", log)
        raise sources.build_error(source.path, log) from None
    vars(program)["_file_name"] = source.path.name
    return program


def file_name(program: moderngl.Program) -> str:
    """Return the name of the file that a program was built from, or an empty string."""
    return vars(program).get("_file_name", "")


def attached_shaders(calls: Calls, program: int) -> list[int]:
    names, count = (ctypes.c_uint * _MAX_STAGES)(), ctypes.c_int()
    calls.glGetAttachedShaders(program, _MAX_STAGES, ctypes.byref(count), names)
    return list(names[: count.value])


def text_of(calls: Calls, program: int) -> str:
    """Return the source of a program's stages as the driver got it. A long one is cut short."""
    texts = []
    for shader in attached_shaders(calls, program):
        text = ctypes.create_string_buffer(_MAX_SOURCE_BYTES)
        calls.glGetShaderSource(shader, len(text), None, text)
        texts.append(text.value.decode(errors="replace").strip())
    return "\n\n".join(texts)


def build(gl: moderngl.Context, path: Path, varyings: tuple[str, ...] = ()) -> moderngl.Program:
    return link(gl, read(path), varyings)


def set_uniforms(program: moderngl.Program, **values: object) -> None:
    for name, value in values.items():
        uniform = program[name]
        assert isinstance(uniform, moderngl.Uniform)
        if isinstance(value, np.ndarray):
            uniform.write(value)
        else:
            uniform.value = value


def shipped(gl: moderngl.Context, name: str) -> moderngl.Program:
    return build(gl, sources.shader(name))
