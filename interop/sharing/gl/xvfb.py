"""A private virtual X server."""

import contextlib
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator

from interop.errors import MachineError
from interop.sharing.gl import x11
from interop.system import children

_START_SECONDS = 120
_kept: dict[str, subprocess.Popen[bytes]] = {}  # these end when the process does


@contextlib.contextmanager
def virtual_server() -> Iterator[str]:
    """Runs Xvfb on a free display and gives that display's name."""
    if name := next((name for name, server in _kept.items() if server.poll() is None), ""):
        yield name
        return
    if not shutil.which("Xvfb"):
        raise MachineError("Xvfb is not installed (Debian and Ubuntu: apt install xvfb)")
    # Frames are drawn offscreen, so the size of this screen limits nothing.
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1920x1080x24"]
    with tempfile.TemporaryFile() as log:
        server = children.start(
            command, on_parent_death="SIGTERM", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        )
        assert server.stdout
        try:
            ready = select.select([server.stdout], [], [], _START_SECONDS)[0]
            if not ready:
                raise MachineError(f"Xvfb did not start in {_START_SECONDS} s")
            number = os.fsdecode(server.stdout.readline()).strip()
            if not number.isdigit():
                said = " ".join(children.text_of(log).replace("(EE)", "").split())
                raise MachineError(f"Xvfb did not start: {said[-200:] or 'it gave no reason'}")
            name = f":{number}"
            yield name
        finally:
            if x11.is_held(name):
                _kept[name] = server
            else:
                children.stop(server, grace_seconds=5)  # asked nicely, it removes its socket
            server.stdout.close()
