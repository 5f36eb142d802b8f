"""The second process of crashes.py. It imports nothing of interop's, so that it starts at once.

Its input is what faulthandler writes. In the place of an output it has the file with the running kernels' names.
"""

import os
import sys

_ADVICE = """\
The usual cause is a read or write outside a buffer, so check the indices and the global size.
To find the line, install Oclgrind and put `oclgrind` before the command."""


def main() -> None:
    first_line = sys.stdin.readline()
    if not first_line:  # the process has ended without a crash
        return
    how = first_line.partition(": ")[2].strip()
    with os.fdopen(1, "rb", closefd=False) as file:
        file.seek(0)
        names = file.readline().decode().split()
    if names:
        which = f"the kernel {names[0]}" if len(names) == 1 else f"one of the kernels {', '.join(names)}"
        message = f"error: The process crashed ({how}) while {which} was running.\n{_ADVICE}"
    else:
        message = (
            f"{first_line}{sys.stdin.read()}\n"
            f"error: The process crashed ({how}). No kernel was running, but one may have damaged memory.\n"
            f"{_ADVICE}"
        )
    print(message, file=sys.stderr)


if __name__ == "__main__":
    main()
