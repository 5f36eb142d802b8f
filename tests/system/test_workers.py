"""Workers that answer, crash, hang, or run under a profile's `python`."""

import os
import socket
import sys

import pytest

from interop.system import hangs, workers
from tests.commands import ROOT

SPIN = "while :; do :; done"
WORKER = "tests.system.echo_worker"


def wrapper(folder, script):
    file = folder / "python"
    file.write_text(f"#!/bin/sh\nPYTHON='{sys.executable}'\nexport PYTHONPATH='{ROOT}'\n{script}\n")
    file.chmod(0o755)
    return str(file)


def test_messages_of_any_size_and_with_any_file_name_go_both_ways():
    with workers.Worker(WORKER, os.fsdecode(b"\xff\n")) as worker:
        assert worker.receive(str, 60) == os.fsdecode(b"\xff\n")
        worker.send("x" * 3_000_000)
        assert worker.receive(str, 60) == "x" * 3_000_000
        assert worker.end(60).status == 0


def test_the_users_default_timeout_does_not_reach_the_channel():
    socket.setdefaulttimeout(0)
    try:
        with workers.Worker(WORKER, "x" * 3_000_000) as worker:
            assert len(worker.receive(str, 60)) == 3_000_000
    finally:
        socket.setdefaulttimeout(None)


def test_a_crash_is_told_with_the_last_line_of_the_log():
    answer = workers.ask(WORKER, "crash", str, 60)
    assert (answer.replies, answer.ended.how) == (["crash"], "crashed (Aborted): crash")


def test_what_a_wrapper_prints_stays_out_of_the_words_for_its_end(tmp_path):
    ended = workers.ask(WORKER, "", str, 60, python=wrapper(tmp_path, "echo hunter2 >&2; exit 3")).ended
    assert (ended.how, ended.log) == ("exited with status 3", "hunter2\n")


@pytest.mark.parametrize(
    "script",
    [
        """echo '"a reply"'; (while printf .; do sleep 0.01; done) & exec "$PYTHON" "$@" """,
        # As sudo does, it keeps only the first three descriptors.
        """exec "$PYTHON" -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' "$PYTHON" "$@" """,
    ],
    ids=["prints", "closes descriptors"],
)
def test_a_wrapper_does_not_disturb_the_channel(tmp_path, script):
    with workers.Worker(WORKER, "hello", python=wrapper(tmp_path, script)) as worker:
        assert worker.receive(str, 60) == "hello"
        assert worker.end(60).status == 0


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ('exec "$PYTHON" -I -S "$@"', "has no interop installed"),
        ('PYTHONPATH="${0%/*}" exec "$PYTHON" -S "$@"', "older interop that speaks another protocol"),
        ('exec "$PYTHON" "$@" </dev/null', "standard input"),
        ("", "did not start"),
    ],
)
def test_a_python_that_cannot_be_a_worker_is_refused(tmp_path, script, words):
    (tmp_path / "interop/system").mkdir(parents=True)
    (tmp_path / "interop/system/workers.py").touch()  # as in releases 1.0.0 and 1.1.0, it has no entry point
    python = wrapper(tmp_path, script) if script else str(tmp_path / "absent")
    with pytest.raises(workers.WrongPythonError, match=words):
        workers.ask(WORKER, "hello", str, 60, python=python)


def test_another_protocol_is_refused(monkeypatch):
    monkeypatch.setattr(workers, "PROTOCOL", workers.PROTOCOL + 1)
    with pytest.raises(workers.WrongPythonError, match="speaks another protocol"):
        workers.ask(WORKER, "hello", str, 60)


@pytest.fixture
def ending_of(monkeypatch, tmp_path):
    monkeypatch.setattr(hangs, "_IDLE_SECONDS", 0.2)
    return lambda script: workers.ask(WORKER, None, str, 0.7, python=wrapper(tmp_path, script)).ended


def test_a_worker_that_sleeps_has_hung(ending_of):
    assert ending_of("exec sleep 600").how == "hung"


@pytest.mark.parametrize(
    "script", [SPIN, f"({SPIN}) & wait", "kill -STOP $$"], ids=["working", "its child works", "given no core"]
)
def test_a_worker_that_is_only_slow_has_not_hung(ending_of, script):
    ended = ending_of(script)
    assert (ended.status, ended.how) == (None, "had not finished when its time ran out")


def test_a_worker_that_spins_for_long_has_hung(monkeypatch, ending_of):
    monkeypatch.setattr(hangs, "_SPINNING_CPU_SECONDS", 0.01)
    assert ending_of(SPIN).how == "hung"
