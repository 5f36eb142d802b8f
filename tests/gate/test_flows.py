"""How the gate's commands decide, on a made-up machine. test_gate.py runs the same commands on real drivers."""

import dataclasses
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from interop.gate import accept, check, installing, sides
from interop.gate.drivers import installed
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import host, schedule
from interop.gate.measuring.progress import Progress
from interop.gate.options import Log, Options
from interop.gate.pipeline import Results
from interop.gate.results import baseline
from interop.gate.results.run import CheckResult, Setup, Workload
from interop.gate.results.store import Store
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status
from tests import runs
from tests.cli.in_process import interop
from tests.commands import assert_refused
from tests.surface import json_keys

BASELINE = Path("interop-baseline.json")
PROFILES = (
    "good",
    "same",
    "slow",
    "wrong",
    "crashing",
    "dead",
    "unloaded",
    "software",
    "interrupted",
    "busy",
)


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    """Make each profile's driver behave as its name says, and list what was verified and timed."""
    events = []

    def identify(catalog, driver, **_):
        name = driver.profile.name
        if name in ("dead", "unloaded"):
            raise DriverError(driver, Status.CRASH if name == "dead" else Status.NOT_LOADED, "made up")
        if driver.setup.device:
            raise DriverError(driver, Status.NO_MATCH, f"No device is called {driver.setup.device}.")
        return dataclasses.replace(driver, environment=runs.ON_CPU if name == "software" else runs.ON_GPU)

    def run_checks(driver, only):
        events.append(f"verify {driver.profile.name}")
        return [
            CheckResult(
                "sharing/copy/cycles", Status.WRONG_RESULT if driver.profile.name == "wrong" else Status.PASS
            )
        ]

    def measurement(target, driver):
        name, scene = driver.profile.name, target.scene
        return runs.scene(
            100 if name == "slow" else 1000,
            target.name,
            spec=target.spec,
            workload=Workload(target.name, {}, scene.size, scene.fps, scene.round_frames),
            sample={"others_share": 0.6 if name == "busy" else 0},
            **({"status": Status.CRASH, "samples": []} if name == "crashing" else {}),
        )

    def time(drivers, agenda):
        events.append(f"time {' and '.join(driver.profile.name for driver in drivers)}")
        for target in agenda.targets:
            results = [measurement(target, driver) for driver in drivers]
            yield Progress(target, drivers, results)
            if drivers[-1].profile.name == "interrupted":
                raise KeyboardInterrupt

    monkeypatch.setattr(Catalog, "identify", identify)
    monkeypatch.setattr(sides, "_run_checks", run_checks)
    monkeypatch.setattr(schedule, "alone", lambda driver, plan, traced: time([driver], plan))
    monkeypatch.setattr(schedule, "in_pairs", lambda before, after, plan: time([before, after], plan))
    monkeypatch.setattr(host, "this_machine", lambda name: replace(runs.MACHINE, name=name or ""))
    monkeypatch.setenv("INTEROP_DRIVERS_DIR", str(tmp_path / "drivers"))
    monkeypatch.chdir(tmp_path)
    Path("interop.toml").write_text("".join(f"[drivers.{name}]\n" for name in PROFILES))
    return events


@pytest.fixture
def options():
    return Options(Store(Path("captures/runs"), pytest.fail), runs.MACHINE, Log(print, print))


def result_of(command, code=0):
    done = interop(*command.split(), "--json")
    assert done.returncode == code, done.stdout + done.stderr
    json_keys.assert_pinned(command.split()[0], result := json.loads(done.stdout))
    return result


def accepted_sizes():
    return {scene.name: scene.workload.size for run in baseline.read(BASELINE) for scene in run.scenes}


@pytest.mark.parametrize(
    ("driver", "verdict", "code", "expected"),
    [
        ("same", "pass", 0, ["verify same", "time good and same"]),
        ("slow", "regressed", 1, ["verify slow", "time good and slow"]),
        ("wrong", "broken", 1, ["verify wrong", "verify good"]),
        ("software", "broken", 1, ["verify software"]),
        ("dead", "broken", 1, []),
    ],
)
def test_a_check_against_a_profile_verifies_first_and_times_only_what_works(
    events, driver, verdict, code, expected
):
    result = result_of(f"check nbody --against good --driver {driver}", code)
    assert (result["verdict"], events) == (verdict, expected)
    assert bool(result["archive"]) == (code == 1)


def test_the_archive_of_a_failure_gives_the_verdict_again():
    slow = result_of("check simplegl --against good --driver slow --archive a.zip", 1)
    zipfile.ZipFile("a.zip").extractall("vendor")
    again = result_of("compare vendor/before.json vendor/after.json --threshold 10", 1)
    assert again["scenes"] == slow["scenes"]
    assert Path("vendor/kernels/wave.cl").exists()


def test_a_failure_that_the_reference_shares_is_no_news():
    result = result_of("check nbody --against wrong --driver wrong")
    assert "sharing/copy/cycles" in result["known_failures"][0]


def test_the_default_threshold_is_wider_for_check_and_the_default_scenes_are_the_suite():
    for command, percent in (("compare good same", 5), ("check --against good", 10)):
        assert [scene["threshold_percent"] for scene in result_of(command)["scenes"]] == [percent] * 5


@pytest.mark.parametrize(
    ("against", "driver", "code"),
    [
        ("good", "slow", 1),
        ("good", "dead", 125),
        ("good", "unloaded", 125),
        ("unloaded", "good", 2),
        ("crashing", "good", 125),
    ],
)
def test_git_bisect_steps_over_a_build_that_cannot_be_judged(against, driver, code):
    assert (
        interop("check", "nbody", "--git-bisect", "--against", against, "--driver", driver).returncode == code
    )


def test_a_baseline_is_asked_for_accepted_and_then_held_to(events):
    assert "--accept" in result_of("check nbody --on-inconclusive pass", 3)["reason"]
    assert result_of("check nbody --driver wrong", 1)["verdict"] == "broken"
    assert "time wrong" not in events
    (remark,) = result_of("check nbody --accept --size 64x36 --driver software")["remarks"]
    assert "only a loss of 35%. With --accept --keep" in remark
    assert "it has baselines for A CPU" in result_of("check --machine other", 3)["remarks"][0]

    result_of("check nbody --accept --size 64x36")
    done = interop("check", "--size", "8x8", "--frames", 2)
    assert done.returncode == 0
    assert "--size has no effect on nbody" in done.stderr
    assert "--frames has no effect on nbody" in done.stderr
    slow = result_of("check --driver slow", 1)
    assert [(scene["scene"], scene["verdict"]) for scene in slow["scenes"]] == [("nbody", "regressed")]
    assert result_of("check nbody particles", 3)["scenes"][1]["scene"] == "particles"
    assert "does not start" in result_of("check --driver dead", 1)["reason"]
    assert_refused(interop("check", "--device", "mistyped"), 2, "mistyped")


def test_accepting_again_keeps_the_scenes_and_on_the_same_gpu_their_sizes():
    result_of("check nbody --accept --size 64x36")
    result_of("check --accept")
    assert accepted_sizes() == {"nbody": (64, 36)}
    result_of("check particles --accept --size 8x8")
    result_of("check nbody --accept --driver software")
    assert accepted_sizes() == {"particles": (8, 8), "nbody": (640, 360)}


def test_a_failure_that_is_accepted_is_skipped_in_junit_and_excused_later():
    result_of("check nbody --accept --driver wrong --junit j.xml")
    assert ElementTree.parse("j.xml").find(".//testcase/skipped") is not None
    assert ElementTree.parse("j.xml").find("testsuite").get("failures") == "0"
    assert result_of("check --driver wrong")["known_failures"]


def test_a_busy_machine_is_accepted_only_on_request():
    assert "--on-inconclusive pass" in result_of("check nbody --accept --driver busy", 3)["reason"]
    assert not BASELINE.exists()
    result_of("check nbody --accept --driver busy --on-inconclusive pass")
    assert BASELINE.exists()


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (runs.run(checks=[CheckResult("a/b", Status.WRONG_RESULT)]), "pass"),
        (runs.run(checks=[CheckResult("sharing/gl-sharing/trial", Status.CRASH)]), "pass"),
        (runs.run(checks=[CheckResult("sharing/copy/trial", Status.TIMEOUT, undetermined=True)]), "broken"),
        (runs.run(checks=[CheckResult("a/b", Status.CRASH)]), "broken"),
        (runs.run(checks=[CheckResult("verify", Status.ERROR)]), "broken"),
        (runs.run(runs.scene(), runs.scene(name="b", status=Status.TIMEOUT)), "broken"),
        (runs.run(runs.scene(status=Status.WRONG_RESULT)), "broken"),
        (runs.run(runs.scene(notices=["capped"])), "inconclusive"),
        (runs.run(runs.scene(), runs.scene(name="b", sample={"others_share": 0.6})), "inconclusive"),
    ],
)
def test_only_what_later_checks_can_rely_on_is_accepted(run, verdict):
    outcome = accept.accept_results(Results([], [run]), BASELINE, even_if_busy=False)
    assert outcome.comparison.verdict == verdict
    assert outcome.is_accepted == BASELINE.exists() == (verdict == "pass")


def test_ctrl_c_stores_what_was_finished_and_accepts_nothing(options):
    result = result_of("check nbody particles --accept --driver interrupted", 130)
    (run,) = options.store.runs()
    assert (result["interrupted"], run.interrupted, len(run.scenes)) == (True, True, 1)
    assert not BASELINE.exists()
    # Comparing that run later is no interruption.
    assert not result_of(f"compare {result['runs'][0]} {result['runs'][0]}")["interrupted"]


def publish(name, source):
    with installed.locked(), installed.making(name) as folder:
        installed.publish(name, installed.Record(source=source, root=str(folder), env={}, own_libraries=""))


@pytest.mark.parametrize(
    ("copy", "driver", "expected"),
    [
        ("good", "slow", ["verify slow", "time good and slow"]),
        ("software", "slow", ["verify slow", "time slow"]),
        ("crashing", "slow", ["verify slow", "time crashing and slow", "time slow"]),
        ("wrong", "wrong", ["verify wrong", "verify wrong", "time wrong and wrong"]),
    ],
)
def test_kept_drivers_are_used_only_if_they_work_as_in_the_baseline(
    events, monkeypatch, copy, driver, expected
):
    def identify_copy(name, record, beside, original):
        return Catalog().identify(Driver(Profile(copy), Setup(), 1))

    publish("old", "kept")
    monkeypatch.setattr(installing, "keep", lambda driver: "old")
    monkeypatch.setattr(installing, "identify_copy", identify_copy)
    assert "kept as old" in result_of("check nbody --accept --keep --driver busy")["remarks"][0]
    events.clear()
    result = result_of(f"check --driver {driver}", 1)
    assert events == expected
    assert any("The stored times are used" in remark for remark in result["remarks"]) == (copy != "good")
    assert "drivers remove old" in result_of("check --accept")["remarks"][-1]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        *(
            ([name], "are not in")
            for name in ("good", "absent", "mesalib=26.1", "..", "../outside", "a/b", "\0")
        ),
        (["added"], "no kept copy"),
        (["", "added"], "not all accepted with one"),
    ],
)
def test_a_baseline_can_name_only_one_kept_driver(options, names, words):
    publish("added", "prefix")
    publish("outside", "kept")
    Path("drivers/outside").rename("outside")
    with pytest.raises(check.UnusableCopyError, match=words):
        check.identify_kept(
            options.log, [runs.run(kept=name) for name in names], Driver(Profile(), Setup(), 1)
        )
    assert installed.names() == ["added"]


def test_a_driver_that_cannot_be_kept_is_accepted_without_a_copy(monkeypatch):
    monkeypatch.setattr(runs, "ON_GPU", replace(runs.ON_GPU, cl_platform="NVIDIA CUDA"))
    (remark,) = result_of("check nbody --accept --keep")["remarks"]
    assert "kernel module. Later checks will compare with the stored baseline" in remark
    assert [run.kept for run in baseline.read(BASELINE)] == [""]


def test_a_profile_is_measured_on_the_work_of_a_stored_side(events):
    result_of("bench nbody --label old --size 64x36 --driver good")
    assert result_of("compare old slow", 1)["verdict"] == "regressed"
    assert result_of("compare slow old")["verdict"] == "improved"
    assert "different machines" in result_of("compare old slow --machine other", 3)["reason"]
    assert events == ["time good", "time slow", "time slow"]


def test_two_profiles_of_one_version_are_not_stored_as_repeats(options):
    result_of("compare good slow --scene nbody", 1)
    old, new = options.store.runs()
    assert (old.label, new.label) == (f"{old.base_label} (good)", f"{old.base_label} (slow)")
    assert old.pairing == new.pairing != ""


def test_a_name_that_is_a_profile_and_a_label_is_the_profile(events, options):
    options.store.add(runs.run(runs.scene(name="nbody"), label="good"))
    assert "write label:good" in interop("compare", "good", "same", "--scene", "nbody").stderr
    interop("compare", "label:good", "label:good")
    assert events == ["time good and same"]


def test_nothing_measured_is_never_a_pass():
    result_of("compare crashing crashing --scene nbody --on-inconclusive pass --junit j.xml", 3)
    assert ElementTree.parse("j.xml").find("testsuite").get("failures") == "1"


def test_a_new_frame_cap_is_more_than_noise(options):
    options.store.add(runs.run(label="a"))
    options.store.add(runs.run(runs.scene(60, notices=["capped"]), label="b", hours=5))
    result_of("compare a b --on-inconclusive pass", 3)


def test_flags_that_do_nothing_say_so_and_labels_cannot_steer_the_terminal(options):
    for label in ("a\x1b[2J", "b"):
        options.store.add(runs.run(label=label))
    done = interop("compare", "a\x1b[2J", "b", "--budget", 5, "--size", "8x8")
    assert "--budget and --size have no effect" in done.stderr
    refused = interop("history", "--scene", "\x1b]0;title\x07")
    assert refused.returncode == 2
    assert "\x1b" not in done.stdout + done.stderr + refused.stderr


@pytest.mark.parametrize(
    ("profiles", "code", "verdicts", "words"),
    [
        ("good unloaded slow dead", 1, "reference skipped regressed broken", "unloaded did not start, so"),
        ("dead good same", 3, "skipped reference pass", "dead did not start."),
        ("good unloaded same", 0, "reference skipped pass", "unloaded did not start."),
        ("good same crashing", 1, "reference pass broken", "crashing is the first broken one; same is"),
    ],
)
def test_bisect_steps_over_what_cannot_start(profiles, code, verdicts, words):
    result = result_of(f"bisect {profiles} --scene nbody", code)
    assert [row["verdict"] for row in result["profiles"]] == verdicts.split()
    assert words in result["reason"]


def test_an_interrupted_bisect_lists_the_runs_that_it_stored():
    result = result_of("bisect good interrupted --scene nbody", 130)
    assert (result["verdict"], len(result["runs"])) == ("inconclusive", 2)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check --junit interop-baseline.json", ("--junit", "the baseline")),
        ("check --junit a --html a", ("--html", "--junit")),
        ("compare interop.toml good --html interop.toml", ("--html", "BEFORE")),
        ("bench nbody:load=b.csv --trace b.csv", ("--trace", "load")),
        ("soak mine.py --html mine.py", ("--html", "the scene")),
        ("verify --junit interop.toml", ("--junit", "profiles")),
        ("compare good godo", ("'godo'", "good")),
        ("check --against godo", ("'godo'", "good")),
        ("bench nbody:load=a/s.npz nbody:load=b/s.npz", ("both be called",)),
        ("bench --budget soon", ("--budget",)),
        ("check --threshold 100", ("--threshold",)),
        ("check --on-inconclusive maybe", ("--on-inconclusive", "pass")),
        ("check --on-changed-picture maybe", ("--on-changed-picture", "report")),
        ("check --keep", ("--accept",)),
        ("bisect good", ("two or more",)),
    ],
)
def test_bad_input_gets_a_message_and_no_verdict(command, words):
    assert_refused(interop(*command.split()), 2, *words)


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "#" * 2**21], ids=["nested", "large"])
def test_an_absurd_file_of_profiles_is_bad_input(text):
    Path("interop.toml").write_text(text)
    assert_refused(interop("bench", "--driver", "a"), 2, "interop.toml")
