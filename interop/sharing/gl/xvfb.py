"""A private virtual X server, and connections to X servers that stay open until the process ends."""

import contextlib
import ctypes
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from ctypes import c_char_p, c_void_p

from interop.errors import MachineError
from interop.system import children

_START_SECONDS = 120
# Both are by display name. Xlib ends a process whose server has gone, so a lasting connection keeps its server.
_lasting_connections: dict[str, int] = {}
_lasting_servers: dict[str, subprocess.Popen[bytes]] = {}


def lasting_connection(connection: int) -> int:
    """Return another connection to the same server, which nothing closes, or the given one if that fails."""
    xlib = ctypes.CDLL("libX11.so.6")
    name = ctypes.CFUNCTYPE(c_char_p, c_void_p)(("XDisplayString", xlib))(connection)
    if name.decode() not in _lasting_connections:
        if not (opened := ctypes.CFUNCTYPE(c_void_p, c_char_p)(("XOpenDisplay", xlib))(name)):
            return connection
        _lasting_connections[name.decode()] = opened
    return _lasting_connections[name.decode()]


@contextlib.contextmanager
def virtual_server() -> Iterator[str]:
    """Run Xvfb on a free display, and yield that display's name."""
    if name := next((name for name, server in _lasting_servers.items() if server.poll() is None), ""):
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
                output = " ".join(children.text_of(log).replace("(EE)", "").split())
                raise MachineError(f"Xvfb did not start: {output[-200:] or 'it gave no reason'}")
            name = f":{number}"
            yield name
        finally:
            if name in _lasting_connections:
                _lasting_servers[name] = server
            else:
                children.stop(server, grace_seconds=5)  # given time, it removes its socket
            server.stdout.close()
