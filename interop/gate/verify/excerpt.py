"""Copying functions and classes out of interop's source into one file, with all that they refer to."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from interop.system import dependencies


class Excerpt:
    """It copies from the modules whose names start with `within`, and imports from any other."""

    def __init__(self, within: str) -> None:
        self._within = within
        self._imports: set[str] = set()
        self._definitions: list[str] = []  # each after those that it needs
        self._homes: dict[str, str] = {}  # the module of each name that was copied
        self._members: dict[str, set[str]] = defaultdict(set)  # of each module that is used as `module.name`

    def add(self, module: str, name: str) -> None:
        """What `name` means in that module. Nothing, if it is a local name or a built-in one."""
        for statement in _top_level(module):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    if (alias.asname or alias.name.partition(".")[0]) == name:
                        self._add_import(statement, alias)
            elif name in _defined_by(statement):
                self._add_definition(module, statement)

    def _add_import(self, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> None:
        if isinstance(statement, ast.Import):
            self._imports.add(f"import {ast.unparse(alias)}")
        elif not f"{statement.module}.".startswith(f"{self._within}."):
            self._imports.add(f"from {statement.module} import {ast.unparse(alias)}")
        else:
            self.add(str(statement.module), alias.name)

    def _add_definition(self, module: str, statement: ast.stmt) -> None:
        names = _defined_by(statement)
        if self._homes.get(names[0]) == module:
            return
        assert not self._homes.keys() & names, f"{names} of {module} is defined in another module too"
        self._homes |= dict.fromkeys(names, module)
        copied_modules = self._copied_modules(module)
        for node in ast.walk(statement):
            match node:
                case ast.Attribute(ast.Name(owner), member) if owner in copied_modules:
                    self.add(copied_modules[owner], member)
                    if self._homes.get(member) == copied_modules[owner]:
                        self._members[owner].add(member)
                case ast.Name(name, ast.Load()) if name not in copied_modules:
                    self.add(module, name)
        self._definitions.append(_text_of(module, statement))

    def _copied_modules(self, module: str) -> dict[str, str]:
        """By the names that they have in that module."""
        return {
            alias.name: whole_name
            for statement in _top_level(module)
            if isinstance(statement, ast.ImportFrom)
            for alias in statement.names
            if (whole_name := f"{statement.module}.{alias.name}").startswith(f"{self._within}.")
            and dependencies.file_of(whole_name)
        }

    def text(self) -> str:
        imports, namespaces = set(self._imports), []
        for owner, members in sorted(self._members.items()):
            imports.add("from types import SimpleNamespace")
            namespaces.append(
                f"{owner} = SimpleNamespace({', '.join(f'{each}={each}' for each in sorted(members))})"
            )
        plain_first = sorted(imports, key=lambda line: (line.startswith("from"), line))
        parts = ["\n".join(["from __future__ import annotations\n", *plain_first]), *self._definitions]
        return "\n\n\n".join([*parts, "\n".join(namespaces)]).rstrip() + "\n"


def _top_level(module: str) -> Iterator[ast.stmt]:
    for statement in dependencies.tree_of(module).body:
        yield from statement.body if isinstance(statement, ast.If) else [statement]  # as under TYPE_CHECKING


def _defined_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets):
            return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return []


def _text_of(module: str, statement: ast.stmt) -> str:
    """With its decorators, and the comment above it."""
    lines = dependencies.text_of(module).splitlines()
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])]) - 1
    while lines[first - 1].startswith("#"):
        first -= 1
    return "\n".join(lines[first : statement.end_lineno])
