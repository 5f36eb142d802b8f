"""Running the command in this process, with no screen. That spares starting Python and the drivers each time.

A test of signals, of streams or of a driver's variables needs tests.commands instead.
"""

import contextlib
import io
import json
import subprocess
import sys

import pytest

from interop.cli import main
from interop.system import x_server
from tests.surface import json_keys


def interop(*arguments, cwd="."):
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        patch.setattr(sys, "argv", ["interop", *map(str, arguments)])
        patch.setattr(x_server, "on_lost_x_server", lambda last_words: None)  # it would outlast the test
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            patch.delenv(name, raising=False)
        code = main._exit_code()
    return subprocess.CompletedProcess(arguments, code, stdout.getvalue(), stderr.getvalue())


def interop_json(*arguments, cwd="."):
    done = interop(*arguments, "--json", cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    json_keys.assert_pinned(arguments[0], result := json.loads(done.stdout))
    return result
