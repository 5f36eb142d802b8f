import os
import subprocess
import sys

import pytest

from interop.system import children
from tests import tools
from tests.commands import children_of, environment, is_alive, until

LEAVES_A_GRANDCHILD = "sleep 600 >/dev/null & echo $!"


@pytest.mark.parametrize("ending", ["exit 3", "wait"])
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
    source = f"from interop.system import children; children.start(['sh', '-c', '{LEAVES_A_GRANDCHILD}; wait']).wait()"
    with subprocess.Popen(
        [sys.executable, "-c", source], env=environment(), stdout=subprocess.PIPE
    ) as parent:
        grandchild = int(parent.stdout.readline())
        until(lambda: len(children_of(parent.pid)) == 2)  # the child and its watchdog
        parent.kill()
    until(lambda: not is_alive(grandchild))


@pytest.mark.parametrize(
    ("required", "outcome"), [("", pytest.skip.Exception), ("copy/egl", pytest.fail.Exception)]
)
def test_a_missing_tool_is_a_skip_except_where_all_are_required(monkeypatch, required, outcome):
    monkeypatch.setenv("INTEROP_TEST_REQUIRE", required)
    tools.require("sh", modules=["numpy"])
    with pytest.raises(outcome, match="not installed: no-such-program, no_such_module"):
        tools.require("sh", "no-such-program", modules=["no_such_module"])
