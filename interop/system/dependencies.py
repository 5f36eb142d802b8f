"""What a module of interop needs: other modules, kernels and shaders. It is read from the source, so none is run."""

import ast
import functools
from collections.abc import Iterable
from pathlib import Path

from interop.system import sources

ROOT = Path(__file__).parents[2]  # the folder that holds the package
_LOADERS = ("kernel", "shader", "shipped", "program")  # the functions that take a shipped file's name


@functools.cache
def file_of(module: str) -> Path | None:
    """None if interop has no such module."""
    if module.split(".")[0] != "interop" or not module.islower():  # a file system may ignore case
        return None
    path = ROOT.joinpath(*module.split("."))
    candidates = path / "__init__.py", path.with_suffix(".py")
    return next((file for file in candidates if file.is_file()), None)


@functools.cache
def text_of(module: str) -> str:
    file = file_of(module)
    assert file, module
    return file.read_text("utf-8")


@functools.cache
def tree_of(module: str) -> ast.Module:
    return ast.parse(text_of(module))


@functools.cache
def imported_by(code: str) -> frozenset[str]:
    """The modules of interop that the code imports anywhere, in a function too."""
    names = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return frozenset(filter(file_of, names))


def closure(modules: Iterable[str], within: tuple[str, ...] = ("interop",)) -> set[str]:
    """With their packages and all that they import, as far as the names start as one of `within` does."""
    found: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and module.startswith(within):
            found.add(module)
            if module != "interop":  # it imports every public name, but only for type checkers
                waiting += [module.rpartition(".")[0], *imported_by(text_of(module))]
    return found


def sources_named_in(code: str) -> dict[str, Path]:
    """The shipped kernels and shaders that the code may build, and their includes, by their places in a checkout."""
    found: set[Path] = set()
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr in _LOADERS:
            is_shader = call.func.attr == "shader" or ast.unparse(call.func.value) == "shaders"
            for node in ast.walk(call):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    file = sources.shader(node.value) if is_shader else sources.kernel(node.value)
                    if file.is_file():
                        found.update(sources.files_of(file))
    home = sources.kernel_folder().resolve().parent
    return {file.relative_to(home).as_posix(): file for file in found}


def sources_of_scene(module: str) -> dict[str, Path]:
    """Those of every solver and renderer that a scene in that module can choose."""
    modules = closure(
        [module], within=("interop.demo.scenes.", "interop.demo.render.", "interop.demo.gravity.")
    )
    return {place: file for each in modules for place, file in sources_named_in(text_of(each)).items()}
