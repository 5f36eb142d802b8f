"""The errors that interop raises on purpose. Each message names the cause and the fix."""


class InteropError(Exception):
    """The base of every expected error; the command prints it without a traceback."""

    exit_code = 2


class UsageError(InteropError, ValueError):
    """Bad input, or a call that the library's rules forbid."""


class MachineError(InteropError, RuntimeError):
    """This machine cannot do what was asked: no device, no display, a failed encoder or disk."""

    exit_code = 4


class BuildError(InteropError):
    """A kernel or shader did not compile. The message holds the compiler's log, by file and line."""


class AccuracyError(InteropError):
    """A simulation's measured error has passed its limit, so what follows would be wrong."""

    exit_code = 1
