"""Relinking a GL program in place, so that its vertex arrays and uniforms carry on with the new source."""

from pathlib import Path
from typing import Any

import moderngl

from interop.errors import BuildError
from interop.sharing.gl import enums as GL
from interop.sharing.gl import shaders
from interop.sharing.gl.calls import Calls
from interop.system import sources
from interop.system.inline import InlineSource


def _type_of(member: Any) -> tuple[int, int]:
    return member.gl_type, member.array_length


class ShaderFile:
    """A .glsl file that has been built, and can be built again."""

    def __init__(self, calls: Calls, path: Path | InlineSource, varyings: tuple[str, ...]) -> None:
        self._calls, self.path, self._varyings = calls, path.absolute(), varyings
        self.watch = sources.Watch()
        self.files: tuple[Path, ...] = ()  # the file and its includes
        self.program = self._build()

    def _build(self) -> moderngl.Program:
        source = shaders.read(self.path, self.watch)
        self.files = source.files
        return shaders.link(self._calls.gl, source, self._varyings)

    def reload(self) -> None:
        fresh = self._build()  # apart, since a failed link would leave the running program unusable
        try:
            self._require_same_inputs(fresh)
            self._relink(fresh)
        finally:
            fresh.release()

    def _require_same_inputs(self, fresh: moderngl.Program) -> None:
        """Refuse a new attribute, which no vertex array feeds, and an attribute or uniform of another type."""
        for name in fresh:
            new: Any = fresh[name]
            is_input = isinstance(new, moderngl.Uniform | moderngl.Attribute) and not name.startswith("gl_")
            old: Any = self.program.get(name, new if isinstance(new, moderngl.Uniform) else None)
            if is_input and (old is None or _type_of(old) != _type_of(new)):
                raise BuildError(
                    f"{self.path.name}: {name} is new or of another type. Start the scene again."
                )

    def _relink(self, fresh: moderngl.Program) -> None:
        calls, program = self._calls, self.program.glo
        # moderngl has no public way to add a uniform to a program.
        members: dict[str, Any] = self.program._members  # type: ignore[attr-defined]  # noqa: SLF001
        values = {
            name: member.read()
            for name, member in members.items()
            if isinstance(member, moderngl.Uniform) and member.location >= 0
        }
        bindings = {
            name: member.binding
            for name, member in members.items()
            if isinstance(member, moderngl.UniformBlock) and member.index != GL.INVALID_INDEX
        }
        for shader in shaders.attached_shaders(calls, program):
            calls.glDetachShader(program, shader)
        for shader in shaders.attached_shaders(calls, fresh.glo):
            calls.glAttachShader(program, shader)
        for name, member in members.items():
            if isinstance(member, moderngl.Attribute) and member.location >= 0:
                calls.glBindAttribLocation(program, member.location, name.encode())
        calls.glLinkProgram(program)

        # A uniform that the edit left unused stays, at location -1, where GL ignores what is written.
        for name in fresh:
            members.setdefault(name, fresh[name])
        for name, member in members.items():
            member.program_obj = program
            if isinstance(member, moderngl.Uniform):
                member.location = calls.glGetUniformLocation(program, name.encode())
                if name in values:
                    member.write(values[name])
            elif isinstance(member, moderngl.UniformBlock):
                member.index = calls.glGetUniformBlockIndex(program, name.encode())
                if name in bindings and member.index != GL.INVALID_INDEX:
                    member.binding = bindings[name]
