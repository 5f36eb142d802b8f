"""Gating any command by the number that it prints and the files that it writes. No verdict here rests on a timing."""

import json

import pytest

from interop.gate.measuring import host
from tests.cli.in_process import interop
from tests.surface import json_keys

pytestmark = pytest.mark.slow
PROFILES = {
    "old": "200.0 MH/s",
    "same": "0.2 GH/s",
    "slow": "100,000 kH/s",
    "zero": "0 H/s",
    "other": "5 s/it",
}
SECRET = "hunter2"


@pytest.fixture(autouse=True)
def quiet_machine(probe, monkeypatch):
    monkeypatch.setattr(host.Load, "others_share", lambda self: 0)
    monkeypatch.setattr(host, "control_ms", lambda: 1)


@pytest.fixture
def gate(tmp_path):
    """Return a function that runs interop on a shell script, which each profile gives $WHO and $SPEED."""

    def run(script, *arguments, table="metric = 'Speed: ([\\d.]+)'"):
        profiles = [
            f"[drivers.{name}.env]\nWHO = '{name}'\nSPEED = '{speed}'" for name, speed in PROFILES.items()
        ]
        (tmp_path / "bench.sh").write_text(f"echo {SECRET}\n{script}")
        (tmp_path / "interop.toml").write_text(
            "\n".join([*profiles, "[programs.it]\ncommand = 'sh bench.sh'", table])
        )
        done = interop(*arguments, "--program", "it", "--budget", "0.3", "--json", cwd=tmp_path)
        if done.returncode == 2:
            return done.stderr
        json_keys.assert_pinned(arguments[0], result := json.loads(done.stdout))
        assert SECRET not in done.stdout
        assert not any(SECRET in path.read_text() for path in tmp_path.rglob("*.json"))
        return result

    return run


PRINTS = 'echo "Speed: $SPEED" >&2'
WRITES = f"{PRINTS}\nhead -c 50000 /dev/zero >> out\n"
WITH_OUTPUT = "metric = 'Speed: ([\\d.]+)'\noutputs = ['out']"


def test_the_number_is_judged_whatever_its_unit_and_with_no_probe(gate):
    script = f'case "$LD_PRELOAD" in *interop*) SPEED="1 H/s";; esac\n{PRINTS}'
    (scene,) = gate(script, "compare", "old", "slow")["scenes"]
    assert (scene["verdict"], scene["unit"]) == ("regressed", "printed-higher")
    assert [scene["value_before"], scene["value_after"], scene["change_percent"]] == pytest.approx(
        [200, 100, -50]
    )
    assert gate(script, "compare", "old", "slow", "--better", "lower")["verdict"] == "improved"


def test_bisect_finds_the_first_slow_profile(gate):
    assert gate(PRINTS, "bisect", "old", "same", "slow")["first_bad"] == "slow"


def test_a_baseline_is_compared_only_by_its_own_metric(gate):
    assert gate(PRINTS, "check", "--accept", "--driver", "old")["verdict"] == "pass"
    assert gate(PRINTS, "check", "--driver", "slow")["verdict"] == "regressed"
    for other in (
        ["--driver", "old", "--metric", r"Speed: (\d+)"],
        ["--driver", "other", "--better", "higher"],
    ):
        found = gate(PRINTS, "check", *other)
        assert (found["verdict"], "the metric, or the unit" in found["reason"]) == ("inconclusive", True)


@pytest.mark.parametrize(
    "script", [PRINTS, f"[ $WHO = zero ] || {PRINTS}", 'echo Speed: 1; [ "$WHO" = old ]']
)
def test_a_later_driver_that_gives_no_speed_is_broken(gate, script):
    assert gate(script, "compare", "old", "zero")["verdict"] == "broken"


@pytest.mark.parametrize(
    ("script", "words"),
    [("true", "printed nothing that its metric matches"), ("echo Speed: 3 ms", "--better lower")],
)
def test_a_metric_that_cannot_be_used_is_refused(gate, script, words):
    assert words in gate(script, "bench")


def test_a_number_with_too_few_digits_cannot_pass(gate):
    found = gate("echo Speed: 2", "compare", "old", "same")
    assert (found["verdict"], "more digits" in found["reason"]) == ("inconclusive", True)


def test_a_differing_output_is_broken_and_the_users_file_survives(gate, tmp_path):
    (tmp_path / "out").write_text("mine")
    script = f'{WRITES}[ "$WHO" = same ] && echo b >> out || echo a >> out'
    (scene,) = gate(script, "compare", "old", "same", table=WITH_OUTPUT)["scenes"]
    assert (scene["verdict"], scene["results"]) == ("broken", "different")
    assert "out first differs at offset 50,000 of its 50,002 bytes" in scene["reason"]
    assert [(path.name, path.read_text()) for path in tmp_path.glob("out*")] == [("out", "mine")]


def test_outputs_are_compared_with_a_baseline(gate):
    script = f'{WRITES}[ "$WHO" = same ] && echo b >> out || echo a >> out'
    gate(script, "check", "--accept", "--driver", "old", table=WITH_OUTPUT)
    found = gate(script, "check", "--driver", "same", table=WITH_OUTPUT)
    assert (found["verdict"], "and 50,002" in found["reason"]) == ("broken", True)


@pytest.mark.parametrize(
    ("script", "verdict", "results"),
    [
        (WRITES, "pass", "same"),
        (f"{WRITES}echo $$ >> out", "pass", "unchecked"),
        (f'{PRINTS}\n[ "$WHO" = same ] || echo a > out', "broken", "different"),
    ],
)
def test_an_output_may_agree_or_never_repeat_but_not_vanish(gate, script, verdict, results):
    (scene,) = gate(script, "compare", "old", "same", table=WITH_OUTPUT)["scenes"]
    assert (scene["verdict"], scene["results"]) == (verdict, results)


def test_a_file_left_from_before_is_not_taken_for_an_output(gate, tmp_path):
    (tmp_path / "out").write_text("mine")
    assert "did not write its output out" in gate(PRINTS, "bench", table=WITH_OUTPUT)
    assert (tmp_path / "out").read_text() == "mine"


def test_a_program_may_empty_the_folder_of_its_output(gate, tmp_path):
    (tmp_path / "made").mkdir()
    (tmp_path / "made/out").write_text("earlier")
    script = f"{PRINTS}\nrm -r made; mkdir made; echo a > made/out"
    found = gate(script, "compare", "old", "same", table=WITH_OUTPUT.replace("'out'", "'made/out'"))
    assert found["scenes"][0]["results"] == "same"
