import concurrent.futures
import os
import subprocess
import sys
from pathlib import Path

import pytest

from interop.system import children
from tests import tools
from tests.commands import children_of, environment, is_alive, until

# The grandchild leaves its parent, its session and its variables, as a daemon does.
LEAVES_A_GRANDCHILD = 'echo $(env -i setsid sh -c "sleep 600 >/dev/null 2>&1 & echo \\$!")'


@pytest.mark.parametrize("ending", ["exit 3", "sleep 600"])
def test_stopping_a_child_ends_what_it_started(ending):
    before = children_of(os.getpid())
    with children.start(["sh", "-c", f"{LEAVES_A_GRANDCHILD}; {ending}"], stdout=subprocess.PIPE) as child:
        grandchild = int(child.stdout.readline())
        if ending == "exit 3":
            assert child.wait() == 3
        children.stop(child)
    until(lambda: not is_alive(grandchild))
    assert children_of(os.getpid()) == before


def test_no_signal_goes_to_an_id_that_another_process_may_have_by_now(monkeypatch):
    child = children.start(["true"])
    child.wait()
    signalled = []
    for name in ("kill", "killpg"):
        monkeypatch.setattr(os, name, lambda *arguments: signalled.append(arguments))
    children.stop(child, grace_seconds=1)
    assert signalled == []


def test_a_killed_parent_takes_its_grandchildren_along():
    command = ["sh", "-c", f"{LEAVES_A_GRANDCHILD}; sleep 600"]
    source = f"from interop.system import children; children.start({command!r}).wait()"
    with subprocess.Popen(
        [sys.executable, "-c", source], env=environment(), stdout=subprocess.PIPE
    ) as parent:
        grandchild = int(parent.stdout.readline())
        parent.kill()
    until(lambda: not is_alive(grandchild))


def test_a_child_has_the_signals_limits_and_variables_that_any_would():
    command = ["cat", "/proc/self/status", "/proc/self/limits", "/proc/self/environ"]
    env = {"odd.name": "kept"}  # a shell in between would drop it

    def seen(child):
        with child:
            lines = child.stdout.read().splitlines()
        kept = (b"SigBlk", b"SigIgn", b"Max", b"odd")
        return [line for line in lines if line.startswith(kept) and b"file locks" not in line]

    own_limits = Path("/proc/self/limits").read_text()
    ours = seen(children.start(command, env=env, stdout=subprocess.PIPE))
    assert ours == seen(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
    assert ours[-1] == b"odd.name=kept\0"
    assert Path("/proc/self/limits").read_text() == own_limits


def test_a_child_outlives_the_thread_that_started_it():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        child = pool.submit(children.start, ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE).result()
    assert child.communicate(b"alive") == (b"alive", None)


def test_only_the_end_of_a_childs_output_is_kept():
    ended = children.run(["sh", "-c", "head -c 30000000 /dev/zero; echo last"], 60)
    assert (ended.status, ended.output[-5:], len(ended.output) < 5e6) == (0, "last\n", True)


@pytest.mark.parametrize(
    ("required", "outcome"), [("", pytest.skip.Exception), ("copy/egl", pytest.fail.Exception)]
)
def test_a_missing_tool_is_a_skip_except_where_all_are_required(monkeypatch, required, outcome):
    monkeypatch.setenv("INTEROP_TEST_REQUIRE", required)
    tools.require("sh", modules=["numpy"])
    with pytest.raises(outcome, match="not installed: no-such-program, no_such_module"):
        tools.require("sh", "no-such-program", modules=["no_such_module"])
