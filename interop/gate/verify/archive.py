"""One zip file for a driver's maker, with a script that shows the fault of each failed check.

A script is the whole module that holds the check, with a few lines added that call it, so it cannot drift from
what `verify` ran. Beside the scripts lie the kernels, the shaders and the parts of interop that they import.
"""

from __future__ import annotations

import dataclasses
import textwrap
import zipfile
from pathlib import Path

import interop
from interop.demo.scenes import ingredients, specs
from interop.gate.results.privacy import scrubbed
from interop.gate.verify import runner
from interop.gate.verify.messages import CheckCall, Setup
from interop.system import files
from interop.system.drivers import loaded, settings

_PACKAGE = Path(interop.__file__).parent
_MODULES = ("*.py", "system/**/*.py", "sharing/**/*.py", "gate/__init__.py", "gate/verify/**/*.py")
_MODULES_OF_SCENES = ("demo/**/*.py", "video/*.py")

_GUIDE = """\
# Checks that failed

`interop verify` {version} found these faults. Each has a script that shows it, and that needs Python 3.11 or newer
with `pip install pyopencl numpy`, `moderngl` if it uses GL, and `cmap` for a colour map. interop need not be installed:
the scripts import from the folder `interop` here, and build their kernels from `kernels`.

    python SCRIPT [part of a device's name]

A script exits with 0 if the results are right, and with 77 if it cannot make its check on this machine. Anything
else is a failure. If its last lines name a display other than `egl`, it needs a screen, such as `xvfb-run` gives.
The transport `external-memory` also needs `pip install vulkan`.

## Where they failed

{machine}
"""

_SCRIPT = """\
# This shows a fault of a driver, in the function `{function}`. Usage: python THIS_FILE [part of a device's name]
{module}

if __name__ == "__main__":
    from interop.gate.verify.worker import Setup, reproduce

    setup = {setup!r}
    raise SystemExit(reproduce({function}, {arguments!r}, setup, {device!r}, limit_seconds={limit_seconds!r}))
"""


def write(path: Path, options: runner.Options, report: runner.Report) -> None:
    facts = [f"{name}: {value}" for name, value in report.facts.items() if value]
    variables = [f"{name}={value}" for name, value in settings.readable(loaded.variables()).items()]
    guide = [_GUIDE.format(version=interop.__version__, machine=_indented(facts + variables))]
    checks = runner.selected_checks(options)
    scripts: dict[str, str] = {}
    copies: dict[str, Path] = {}
    for number, failure in enumerate((result for result in report.results if result.failed), start=1):
        script = "none, since this happened outside any check"
        if report.setup and (call := checks.get(failure.name)):
            script = f"{failure.name.replace('/', '-')}.py"
            if call.runs_users_scene:  # whose name may be long, and hold a path
                script = f"scenes-{number}-{call.function}.py"
                call, scene_files = _with_copied_scene(call, options)
                copies |= scene_files
            copies |= _files_for(call)
            scripts[script] = _SCRIPT.format(
                module=(_PACKAGE / f"gate/verify/checks/{call.module}.py").read_text("utf-8"),
                function=call.function,
                arguments=tuple(scrubbed(call.arguments)),
                setup=_with_own_display(report.setup, call),
                device=report.facts["cl_device"],
                limit_seconds=options.limit_seconds,
            )
        lines = [f"check: {failure.name}", f"script: {script}", "", failure.detail]
        guide.append(f"## {number}. {failure.status}\n\n{_indented(lines)}\n")
    with (
        files.replacing(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        archive.writestr("README.md", scrubbed("\n".join(guide)))
        for name, text in scripts.items():
            archive.writestr(name, text)
        for name, file in sorted(copies.items()):
            archive.write(file, name)


def _indented(lines: list[str]) -> str:
    """Return the lines as a block that Markdown shows as it is."""
    return textwrap.indent("\n".join(lines) or "not known", "    ")


def _files_for(call: CheckCall) -> dict[str, Path]:
    """Return what a check may import or build, by its places in the archive."""
    patterns = _MODULES + _MODULES_OF_SCENES if call.module == "scenes" else _MODULES
    modules = [file for pattern in patterns for file in _PACKAGE.glob(pattern)]
    sources = ingredients.shipped("kernels/**/*.cl", "shaders/*.glsl")
    return sources | {file.relative_to(_PACKAGE.parent).as_posix(): file for file in modules}


def _with_copied_scene(call: CheckCall, options: runner.Options) -> tuple[CheckCall, dict[str, Path]]:
    """Return a call that takes the user's scene from the archive, and that scene's files."""
    (spec,) = call.arguments
    scene = specs.parse(spec)
    if not scene.script:
        return call, {}
    folder = f"scenes/{options.scenes.index(spec) + 1}"
    values = ",".join(f"{key}={value}" for key, value in scene.settings)
    copied = dataclasses.replace(call, arguments=(f"{folder}/{scene.name}:{values}",))
    return copied, ingredients.files_of(scene, folder)


def _with_own_display(setup: Setup, call: CheckCall) -> Setup:
    """Return the setup with only the display that this check uses. None is known if GL died on starting."""
    if not call.needs_gl:
        return dataclasses.replace(setup, displays={})
    if call.module == "scenes":
        transport = setup.best_transport
    else:
        transport = call.arguments[0] if call.arguments else setup.best_texture_transport
    return dataclasses.replace(setup, displays={transport: setup.displays.get(transport, "egl")})
