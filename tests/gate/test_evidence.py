"""A pass needs evidence, and a loss its right cause. Real drivers, some behind the fault-injecting layer."""

import json
import sys
from xml.etree import ElementTree

import pytest

from interop.gate import check as gate
from interop.gate.results import baseline
from interop.gate.results.run import CheckResult
from interop.gate.results.store import Store
from interop.sharing.checks import Status
from tests import runs
from tests.commands import assert_refused, interop, interop_json
from tests.gate.test_gate import QUICK, TINY

WRONG_SCENE = """import interop
class Wrong(interop.Scene):
    def step(self, frame): pass
    def draw(self, view): view.target.clear(1, 0, 0)
    def verify(self): return [interop.Check.compare("value", 0, 1)]
"""


def wrap_python(project, script):
    """The profile `empty` then starts Python through this shell script."""
    wrapper = project / "venv/bin/python"
    wrapper.parent.mkdir(parents=True)
    wrapper.write_text(f'#!/bin/sh\n{script}\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)


@pytest.mark.slow
def test_nothing_measured_is_never_a_pass(project):
    (project / "wrong.py").write_text(WRONG_SCENE)
    lenient = ("--on-inconclusive", "pass", "--junit", "j.xml")
    found = interop_json(
        "compare", "good", "good", "--scene", "wrong.py", *QUICK, *lenient, cwd=project, code=3
    )
    assert found["verdict"] == "inconclusive"
    assert ElementTree.parse(project / "j.xml").find("testsuite").get("failures") == "1"


@pytest.mark.slow
def test_verify_with_every_check_skipped_is_no_pass(tmp_path):
    done = interop("verify", "--only", "sharing/gl-sharing/", "--junit", "j.xml", cwd=tmp_path)
    if "pass " in done.stdout:
        pytest.skip("gl-sharing works here, so its checks run")
    assert_refused(done, 4, "Nothing was checked")
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("failures") == "1"


@pytest.mark.slow
def test_a_verification_that_was_killed_is_not_accepted(project):
    wrap_python(project, 'case "$*" in *" verify "*) kill -KILL $$;; esac')
    found = interop_json("check", TINY, *QUICK, "--accept", "--driver", "empty", cwd=project, code=1)
    assert "nothing was accepted" in found["reason"]
    assert not (project / "interop-baseline.json").exists()


@pytest.mark.parametrize(
    ("made", "even_if_busy", "verdict", "is_written"),
    [
        (runs.run(), False, "pass", True),
        (runs.run(checks=[CheckResult("a/b", Status.WRONG_RESULT)]), False, "pass", True),
        (runs.run(checks=[CheckResult("sharing/gl-sharing/trial", Status.CRASH)]), False, "pass", True),
        (runs.run(checks=[CheckResult("a/b", Status.CRASH)]), True, "broken", False),
        (runs.run(runs.scene(), runs.scene(name="b", status=Status.TIMEOUT)), True, "broken", False),
        (
            runs.run(runs.scene(), runs.scene(name="b", sample={"others_share": 0.6})),
            False,
            "inconclusive",
            False,
        ),
        (runs.run(runs.scene(sample={"others_share": 0.6})), True, "inconclusive", True),
    ],
)
def test_only_what_later_checks_can_rely_on_is_accepted(tmp_path, made, even_if_busy, verdict, is_written):
    outcome = gate.accept_run(made, tmp_path / "b.json", even_if_busy=even_if_busy)
    assert (outcome.comparison.verdict, outcome.is_accepted) == (verdict, is_written)
    assert bool(baseline.read(tmp_path / "b.json")) == is_written


@pytest.mark.slow
def test_a_wrapper_may_print_anything_and_a_label_is_not_hidden_by_a_profile(project):
    wrap_python(
        project,
        """echo '{"status": "crash"}'; printf 'starting...'; (while printf .; do sleep 0.01; done) &""",
    )
    Store(project / "captures/runs", print).add(runs.run(label="empty"))
    (project / "wrong.py").write_text(WRONG_SCENE)
    done = interop("compare", "empty", "empty", "--scene", "wrong.py", *QUICK, cwd=project)
    assert "wrong-result: value" in done.stdout
    assert "label:empty" in done.stderr


@pytest.mark.slow
def test_a_slow_finish_is_blamed_on_the_hand_over_and_not_on_kernels(project):
    work = ("--scene", "nbody:bodies=64", "--frames", 2, "--threshold", 20)
    (scene,) = interop_json("compare", "good", "slow-finish", *work, *QUICK, cwd=project, code=1)["scenes"]
    assert (scene["cause"]["stage"], scene["cause"]["finding"]) == ("release", "wait")


@pytest.mark.slow
def test_a_hidden_copy_is_called_a_copy(project):
    (project / "large.py").write_text(
        """import interop
class Large(interop.Scene):
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared = [bridge.buffer(2**22)]
    def reset(self): pass
    def step(self, frame): pass
    def draw(self, view):
        self.shared[0].gl.write(b"1234")
"""
    )
    work = ("--scene", "large.py", "--transport", "copy", "--frames", 2, "--threshold", 20)
    (scene,) = interop_json("compare", "good", "copying", *work, *QUICK, cwd=project, code=1)["scenes"]
    assert (scene["cause"]["stage"], scene["cause"]["finding"]) == ("acquire", "copy")


@pytest.mark.slow
def test_a_frame_cap_is_noticed(project):
    command = "bench", TINY, *QUICK, "--frames", 2, "--driver", "capped"
    assert "capped" in interop_json(*command, cwd=project)["scenes"][0]["notices"]


def test_flags_that_do_nothing_say_so_and_labels_cannot_steer_the_terminal(tmp_path):
    for label in ("a\x1b[2J", "b"):
        Store(tmp_path / "captures/runs", print).add(runs.run(label=label))
    done = interop("compare", "a\x1b[2J", "b", "--budget", 5, "--size", "8x8", cwd=tmp_path)
    assert "--budget and --size have no effect" in done.stderr
    refused = interop("history", "--scene", "\x1b]0;title\x07", cwd=tmp_path)
    assert refused.returncode == 2
    assert "\x1b" not in done.stdout + done.stderr + refused.stderr


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "#" * 2**21], ids=["nested", "large"])
def test_an_absurd_file_of_profiles_is_bad_input(tmp_path, text):
    (tmp_path / "interop.toml").write_text(text)
    assert_refused(interop("bench", "--driver", "a", cwd=tmp_path), 2, "interop.toml")


@pytest.mark.slow
def test_software_gl_beside_a_gpu_is_warned_of(project):
    """The GPU is made up: a module that Python loads at its start lists one."""
    (project / "sitecustomize.py").write_text(
        "from interop.system import hardware\nhardware.installed_gpus = lambda: [hardware.Gpu('AMD', '0000:03:00.0')]\n"
    )
    wrap_python(project, f'export PYTHONPATH="{project}:$PYTHONPATH"')
    done = interop("bench", TINY, *QUICK, "--driver", "empty", "--json", "--quiet", cwd=project)
    shown = json.loads(done.stdout)
    if shown["environment"]["gl_gpu"]:
        pytest.skip("GL runs on a GPU here")
    assert "GL renders in software" in done.stderr
    assert any("GL renders in software" in each for each in shown["warnings"])
