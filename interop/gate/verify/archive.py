"""One zip file for a driver's maker: for each failed check, its kernels and a script that shows the fault.

A script is the check's own source, so it cannot drift from what `verify` ran. One that needs no GL is whole in
itself. The others import the transports and the scenes from a copy of those modules, which lies beside them.
"""

from __future__ import annotations

import dataclasses
import textwrap
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import interop
from interop.demo.scenes import ingredients, specs
from interop.demo.scenes.builtin import BUILT_IN
from interop.gate.results import variables
from interop.gate.results.outcomes import Result
from interop.gate.results.privacy import scrubbed
from interop.gate.verify.catalog import Entry
from interop.gate.verify.checks.fixture import Fixture, MemoryLimits
from interop.gate.verify.checks.gl_fixture import Transports
from interop.gate.verify.excerpt import Excerpt
from interop.gate.verify.messages import Group, Setup
from interop.gate.verify.runner import Verification
from interop.gate.verify.standalone import WindowlessFixture, reproduce
from interop.system import dependencies, files
from interop.system.drivers import caches, loaded

_GUIDE = """\
# Checks that failed

`interop verify` {version} found these faults. Each has a script that shows it, and that needs Python 3.11 or newer
with `pip install pyopencl numpy`, and `moderngl` too if it uses GL. interop need not be installed.

    python SCRIPT [part of a device's name]

A script exits with 0 if the results are right, and with 77 if it cannot make its check on this machine. Anything
else is a failure. A script that uses GL imports from the folder `interop` here. If its last lines name a display other
than `egl`, it needs a screen, such as `xvfb-run` gives. The transport `external-memory` also needs
`pip install vulkan`.

## Where they failed

{machine}
"""

_SCRIPT = '''\
"""Shows a fault of a driver. Usage: python THIS_FILE [part of a device's name]

It builds its kernels from the folder beside it. The check is the function `{function}`.
"""

{excerpt}

if __name__ == "__main__":
    sys.exit(
        reproduce(
            check={function},
            arguments={arguments!r},
            fixture_on=lambda device: {fixture}(
                device,
                Path("kernels"),
                {settings},
            ),
            failed_on={device!r},
            limit_seconds={limit_seconds!r},
        )
    )
'''


@dataclass(frozen=True)
class _Reproducer:
    script: str
    sources: dict[str, Path]  # kernels, shaders and a user's scene, by their places in the archive
    modules: set[str]


def write(path: Path, verification: Verification, failures: Sequence[Result]) -> None:
    facts = [f"{name}: {value}" for name, value in verification.facts.items() if value]
    settings = [f"{name}={value}" for name, value in variables.readable(loaded.variables()).items()]
    guide = [_GUIDE.format(version=interop.__version__, machine=_block(facts + settings))]
    scripts: dict[str, str] = {}
    copies: dict[str, Path] = {}
    for number, failure in enumerate(failures, start=1):
        lines = [f"check: {failure.name}"]
        if verification.setup and failure.name in verification.checks:
            check = verification.checks[failure.name]
            reproducer = _reproducer(check, verification, verification.setup)
            script = f"{failure.name.replace('/', '-')}.py"
            if (
                check.group is Group.SCENES and verification.options.scenes
            ):  # a user's name may be long, and hold a path
                script = f"scenes-{number}-{check.short_name}.py"
            scripts[script] = reproducer.script
            copies |= reproducer.sources | _files_of_modules(reproducer.modules)
            lines += [f"script: {script}", f"sources: {' '.join(sorted(reproducer.sources))}"]
        else:
            lines.append("script: none, since this happened outside any check")
        guide.append(f"## {number}. {failure.status}\n\n{_block([*lines, '', failure.detail])}\n")
    with (
        files.replacing(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        archive.writestr("README.md", scrubbed("\n".join(guide)))
        for name, text in scripts.items():
            archive.writestr(name, text)
        for name, file in sorted(copies.items()):
            archive.write(file, name)


def _block(lines: list[str]) -> str:
    """Indented, so that Markdown shows it as it is."""
    return textwrap.indent("\n".join(lines) or "not known", "    ")


def _reproducer(check: Entry, verification: Verification, setup: Setup) -> _Reproducer:
    fixture = WindowlessFixture if check.needs_gl else Fixture
    settings: list[MemoryLimits | Transports] = [setup.limits]
    if check.needs_gl:
        settings.append(_with_own_display(setup.transports, check))
    excerpt = Excerpt(within="interop.gate.verify" if check.needs_gl else "interop")
    for each in (check.function, fixture, *map(type, settings), reproduce):
        excerpt.add(each.__module__, each.__name__)
    code = excerpt.text()

    copies, modules = dependencies.sources_named_in(code), set(dependencies.imported_by(code))
    if "interop.sharing.round_trip" in modules:
        copies |= dependencies.sources_named_in(dependencies.text_of("interop.sharing.round_trip"))
    arguments = check.arguments
    if check.group is Group.SCENES:
        (spec,) = check.arguments
        scene = specs.parse(spec)
        folder = f"scenes/{verification.options.scenes.index(spec) + 1}" if scene.script else ""
        copies |= ingredients.files_of(scene, folder)
        modules |= {f"interop.demo.scenes.{name}" for name in BUILT_IN}  # which are imported by name
        if scene.script:
            # The public names, and the module that asking for one of them loads.
            modules |= {*dependencies.imported_by(dependencies.text_of("interop")), caches.__name__}
            values = ",".join(f"{key}={value}" for key, value in scene.settings)
            arguments = (f"{folder}/{scene.name}:{values}",)
        else:
            modules.add(ingredients.module_of(scene))
    script = _SCRIPT.format(
        excerpt=code,
        function=check.function.__name__,
        arguments=tuple(scrubbed(arguments)),
        fixture=fixture.__name__,
        settings=",\n                ".join(map(repr, settings)),
        device=verification.facts["cl_device"],
        limit_seconds=verification.options.limit_seconds,
    )
    return _Reproducer(script, copies, dependencies.closure(modules))


def _with_own_display(transports: Transports, check: Entry) -> Transports:
    """With only the display that this check uses. None is known if GL died on starting."""
    if check.group is Group.SHARING:
        (transport,) = check.arguments
    else:
        transport = transports.best if check.group is Group.SCENES else transports.best_for_textures
    return dataclasses.replace(transports, displays={transport: transports.displays.get(transport, "egl")})


def _files_of_modules(modules: set[str]) -> dict[str, Path]:
    found = filter(None, map(dependencies.file_of, modules))
    return {file.relative_to(dependencies.ROOT).as_posix(): file for file in found}
