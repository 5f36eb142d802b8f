"""The command, and the one place where errors become exit codes."""

import contextlib
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer

import interop
from interop.cli import (
    bench,
    bisect,
    check,
    compare,
    doctor,
    drivers,
    history,
    import_,
    options,
    run,
    soak,
    terminal,
    verify,
)
from interop.errors import InteropError, MachineError
from interop.system import interrupts
from interop.system.drivers import caches, fetched

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run", cls=run.Command)(run.with_scene_flags())
for _command in (
    doctor.doctor,
    verify.verify,
    bench.bench,
    compare.compare,
    check.check,
    bisect.bisect,
    history.history,
    soak.soak,
):
    app.command()(options.with_groups(_command))
app.command("import")(import_.import_)
app.add_typer(drivers.app, name="drivers")

_INTERNAL_ERROR = 70  # EX_SOFTWARE. Python would exit with 1, which CI reads as a regression

# Typer does not export the base of its usage errors, and has moved it between versions.
_TyperUsageError: Any = typer.BadParameter.__mro__[1]


@app.callback(invoke_without_command=True)
def _before_any_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Share OpenGL buffers and textures with OpenCL. Try: interop run nbody --record out.mp4"""
    if version:
        print(f"interop {interop.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
    elif warning := caches.replace_unwritable_cache():
        terminal.warn(warning)


def _run_or_offer_a_driver() -> int | None:
    """Run the command. If it lacks a driver and the user agrees, fetch one and start the command again."""
    try:
        return app(prog_name="interop", standalone_mode=False)
    except fetched.NeededError as error:
        if not (os.isatty(0) and os.isatty(2)):
            raise
        terminal.say(str(error).removesuffix(fetched.ADVICE).strip())
        if not typer.confirm(
            f"Fetch PoCL from conda-forge ({fetched.SIZE}, no root)?", default=True, err=True
        ):
            raise MachineError(f"There is no OpenCL driver that works. {fetched.ADVICE}") from None
        with contextlib.redirect_stdout(sys.stderr):  # the command's own output may be JSON
            drivers.fetch()
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])  # the loader reads its drivers once


def _exit_code() -> int:
    try:
        with interrupts.immediate():
            code = _run_or_offer_a_driver()
    except InteropError as error:
        terminal.say(f"error: {error}")
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return terminal.INTERRUPTED
    except _TyperUsageError as error:
        terminal.say(f"error: {error.format_message()}")
        terminal.say(f"See: {error.ctx.command_path if error.ctx else 'interop'} --help")
        return 2
    except Exception as error:
        if isinstance(error, MemoryError | OSError) or type(error).__module__.startswith("pyopencl"):
            terminal.say(f"error: {str(error) or 'Out of memory'}")
            return MachineError.exit_code
        traceback.print_exc()
        terminal.say("error: This is a fault in interop itself, and no verdict on a driver.")
        return _INTERNAL_ERROR
    return int(code or 0)


def main() -> None:
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:  # closed by the caller
            null_device = Path(os.devnull).open("w")  # noqa: SIM115
            os.dup2(null_device.fileno(), descriptor)
            os.set_inheritable(descriptor, True)  # pyGLFW starts a Python that fails without both streams
            setattr(sys, name, null_device)
        getattr(sys, name).reconfigure(errors="backslashreplace")
    code = _exit_code()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it exits, complain, and change the exit code
            with contextlib.suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)
