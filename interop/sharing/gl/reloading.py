"""Relinking a GL program in place, so that its vertex arrays and uniforms carry on with the new source."""

from pathlib import Path
from typing import Any

import moderngl

from interop.errors import BuildError
from interop.sharing.gl import shaders
from interop.sharing.gl.calls import Calls
from interop.system import sources
from interop.system.inline import Text


class ShaderFile:
    """A .glsl file that has been built, and can be built again."""

    def __init__(self, calls: Calls, path: Path | Text, varyings: tuple[str, ...]) -> None:
        self._calls, self.path, self._varyings = calls, path.absolute(), varyings
        self.watch = sources.Watch()
        self.files: tuple[Path, ...] = ()  # it, and what it includes
        self.program = self._build()

    def _build(self) -> moderngl.Program:
        source = shaders.read(self.path, self.watch)
        self.files = source.files
        return shaders.link(self._calls.gl, source, self._varyings)

    def reload(self) -> None:
        """Built apart first: a failed link would leave the running program unusable."""
        fresh = self._build()
        try:
            self._take_over(fresh)
        finally:
            fresh.release()

    def _take_over(self, fresh: moderngl.Program) -> None:
        calls, program = self._calls, self.program.glo
        members: dict[str, Any] = self.program._members  # type: ignore[attr-defined]  # noqa: SLF001 (moderngl's)
        for name in fresh:
            new: Any = fresh[name]
            is_fed = isinstance(new, moderngl.Uniform | moderngl.Attribute) and not name.startswith("gl_")
            known = members.get(name, None if isinstance(new, moderngl.Attribute) else new)
            if is_fed and (
                known is None or (known.gl_type, known.array_length) != (new.gl_type, new.array_length)
            ):
                raise BuildError(
                    f"{self.path.name}: {name} is new or of another type. Start the scene again."
                )

        values = {
            name: member.read()
            for name, member in members.items()
            if isinstance(member, moderngl.Uniform) and member.location >= 0
        }
        bindings = {
            name: each.binding
            for name, each in members.items()
            if isinstance(each, moderngl.UniformBlock) and each.index >= 0
        }
        for shader in shaders.attached(calls, program):
            calls.glDetachShader(program, shader)
        for shader in shaders.attached(calls, fresh.glo):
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
                if name in bindings and member.index >= 0:
                    member.binding = bindings[name]
