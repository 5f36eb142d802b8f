"""Running the command as a user does, and watching what it leaves behind."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.surface import json_keys

ROOT = Path(__file__).parent.parent


def environment(**changes):
    """This process's, with the checkout importable. None removes a variable."""
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]), **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def command(*arguments):
    return [sys.executable, "-m", "interop", *map(str, arguments)]


def interop(*arguments, cwd=None, **variables):
    return subprocess.run(
        command(*arguments), env=environment(**variables), cwd=cwd, capture_output=True, text=True
    )


def interop_json(*arguments, code=0, **options):
    done = interop(*arguments, "--json", **options)
    assert done.returncode == code, done.stdout + done.stderr
    json_keys.assert_pinned(arguments[0], result := json.loads(done.stdout))
    return result


def python(source, cwd=None, **variables):
    return subprocess.run(
        [sys.executable, "-c", source], env=environment(**variables), cwd=cwd, capture_output=True, text=True
    )


def start(*arguments, cwd=None, **variables):
    return subprocess.Popen(
        command(*arguments),
        env=environment(**variables),
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def assert_refused(done, code, *words):
    """An expected error: the exit code, one or two lines that hold these words, and no traceback."""
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    message = done.stderr[done.stderr.index("error: ") :]
    assert len(message.splitlines()) <= 2, message
    for word in words:
        assert word in message


def until(condition, seconds=120):
    """The first true value of `condition()`. The limit is there to end a failing test, not to time one."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def children_of(pid):
    """Each live child's name by its process id."""
    return {child: name for child, (name, parent) in _processes().items() if parent == pid}


def is_alive(pid):
    return pid in _processes()


def _processes():
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = stat.read_text().rpartition(") ")
        except OSError:
            continue
        state, parent = tail.split()[:2]
        if state != "Z":
            found[int(stat.parent.name)] = head.partition("(")[2], int(parent)
    return found
