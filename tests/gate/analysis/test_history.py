import csv
import json

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate.analysis import history
from interop.gate.analysis.lineage import Order
from interop.gate.report.exports import as_bencher, as_csv
from interop.gate.report.history import lines
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import CheckResult, Machine
from interop.gate.results.store import Acceptance, ChangeKind, Store, now
from interop.sharing.checks import Status
from tests import commands
from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused
from tests.runs import ON_CPU, run, scene


def labels(found):
    return [point.label for point in found.series[0].points]


def steps(found):
    return [
        (series.points[change.index].label, round(change.change_percent))
        for series, change in found.changes()
    ]


def dated(*pairs):
    return [run(scene(fps), label=label, hours=hours) for hours, (label, fps) in enumerate(pairs)]


def test_versions_are_put_in_order_and_other_labels_stay_by_date():
    versions = ["Mesa 3.10", "Mesa 3.9", "Mesa 24.1.1", "Mesa 24.1", "Mesa 24.1-rc2"]
    made = dated(*((label, 100) for label in versions))
    assert labels(history.build(made)) == [versions[index] for index in (1, 0, 4, 3, 2)]
    assert labels(history.build(made, Order.DATE)) == versions
    for names in (["before", "after"], ["f00dfa1", "0badc0d"]):
        assert labels(history.build(dated(*((label, 100) for label in names)))) == names


def test_repeats_are_pooled_and_narrow_the_interval():
    once, twice = history.build(dated(("2", 100), ("1", 100), ("2", 121))).series[0].points
    assert (len(twice.measured), twice.fps[0]) == (2, pytest.approx(110))
    assert twice.margin < once.margin


def test_one_bad_version_that_was_measured_well_is_no_outlier():
    for count in (4, 30):
        made = dated(*((str(index), 450 if index == 2 else 1000 + index % 3) for index in range(count)))
        assert steps(history.build(made)) == [("2", -55), ("3", 122)]


def test_the_verdict_comes_first_with_the_largest_loss_its_interval_and_its_cause():
    made = [
        run(scene(1000 / ms, stage_ms={"compute": 0.5, "draw": ms - 0.5}), label=str(at), hours=at)
        for at, ms in enumerate([1, 1.25, 2.5])
    ]
    first, *rest = lines(history.build(made), with_tables=False)
    assert first.startswith("regressed: wave: FPS fell by 50.0% (99% interval -5")
    assert "at 2. The stage draw went from 0.75 to 2.00 ms" in first
    assert [line[:25] for line in rest] == ["", "Other changes", "  wave: FPS fell by 20.0%"]
    assert next(lines(history.build(made[:1]), with_tables=True)).startswith("inconclusive: ")


def test_a_change_with_no_change_of_driver_is_found_too():
    assert steps(history.build(dated(*(("1.0", fps) for fps in [1000] * 10 + [900] * 10)))) == [("1.0", -10)]


def test_another_workload_or_machine_starts_another_series():
    newer = scene(400, workload=replace(scene().workload, version=2))
    found = history.build(
        [run(), run(newer, label="2.0"), run(scene(100), label="3.0", machine=Machine("Other", 2))]
    )
    assert [series.title for series in found.series] == ["wave (version 1)", "wave (version 2)", "wave"]
    assert steps(found) == []


def test_checks_that_changed_are_listed():
    made = [
        run(label=str(index), checks=[CheckResult("a/b", Status(status))])
        for index, status in enumerate(["pass", "pass", "crash"])
    ]
    assert [(change.check, change.label, change.after) for change in history.build(made).check_changes] == [
        ("a/b", "2", "crash")
    ]


@pytest.mark.slow
def test_verify_can_store_its_results(tmp_path, injected):
    arguments = ("verify", "--only", "algorithms/scan", "--store", "runs", "--label", "2")
    assert commands.interop(*arguments, cwd=tmp_path, **injected("drop", "scan")).returncode == 1
    store = Store(tmp_path / "runs", print)
    (stored,) = store.runs()
    store.add(replace(stored, id="1", label="1", checks=[CheckResult("algorithms/scan", Status.PASS)]))
    (change,) = interop_json("history", "--store", "runs", cwd=tmp_path)["check_changes"]
    assert (change["check"], change["label"], change["after"]) == ("algorithms/scan", "2", "wrong-result")


def test_an_accepted_change_stops_being_raised(tmp_path):
    values = np.repeat([100, 80, 60], 15) * np.random.default_rng(0).lognormal(0, 0.01, 45)
    (tmp_path / "a.csv").write_text(
        "label,value\n" + "".join(f"v{index},{fps}\n" for index, fps in enumerate(values))
    )
    interop_json("import", "a.csv", cwd=tmp_path)
    assert_refused(interop("history", "--accept", "v14", "--note", "x", cwd=tmp_path), 2, "v15", "v30")
    for _ in range(2):
        interop_json("history", "--accept", "v15", "--note", "a needed fix", cwd=tmp_path)
    found = interop_json("history", cwd=tmp_path)
    assert [
        (change["scene"], change["label"], round(change["change_percent"]))
        for change in found["change_points"]
    ] == [("a", "v30", -25)]
    assert [(change["label"], change["note"]) for change in found["accepted"]] == [("v15", "a needed fix")]


def test_exports(tmp_path):
    for stored in dated(("=1+1", 1000), ("@2;=3", 500)):
        Store(tmp_path / "captures/runs", print).add(stored)
    interop_json(
        "history", "--csv", "a.csv", "--bencher", "b.json", "--github-benchmark", "c.json", cwd=tmp_path
    )
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["label"], row["fps"], row["change_percent"]) for row in rows] == [
        ("'=1+1", "1000", ""),
        ("'@2;'=3", "500", "-50.0"),
    ]
    metric = json.loads((tmp_path / "b.json").read_text())["wave"]["throughput"]
    assert metric["lower_value"] < metric["value"] == pytest.approx(500)
    (entry,) = json.loads((tmp_path / "c.json").read_text())
    assert (entry["name"], entry["unit"], entry["value"]) == ("wave", "FPS", pytest.approx(500))


def test_steps_within_one_label_are_all_kept_and_invent_no_other():
    pairs = [("1.0", fps) for fps in [100] * 8 + [50] * 8 + [100] * 8 + [50] * 8]
    assert steps(history.build(dated(*pairs, *[("2.0", 50)] * 5))) == [
        ("1.0", -50),
        ("1.0", 100),
        ("1.0", -50),
    ]


def test_a_short_quiet_series_shows_a_step_and_a_last_lone_jump_is_unconfirmed():
    def table(values):
        return history.build(
            [run(scene([fps]), label=str(at), hours=at, environment=ON_CPU) for at, fps in enumerate(values)]
        )

    assert steps(table([100, 101, 100, 100, 80, 81, 80, 80])) == [("4", -20)]
    assert table([100] * 6 + [80] * 6).series[0].unconfirmed is None
    found = table([100] * 30 + [50])
    assert (steps(found), found.series[0].unconfirmed.change_percent) == ([], pytest.approx(-50))
    assert json.loads(as_bencher(table([100] * 30 + [50])))["wave"]["throughput"]["value"] == pytest.approx(
        50
    )


def imported(tmp_path, *fps):
    labels = ["24.0", "24.1", "24.2", "24.3", "25.0", "25.1", "25.2", "25.3", "26.0"]
    rows = "".join(f"{label},{value}\n" for label, value in zip(labels, fps, strict=False))
    (tmp_path / "game.csv").write_text(f"version,fps\n{rows}")
    interop_json("import", "game.csv", cwd=tmp_path)


def of_values(*values, **fields):
    made = [
        run(scene([fps], **fields), label=str(at), hours=at, environment=ON_CPU)
        for at, fps in enumerate(values)
    ]
    return history.build(made)


def test_two_steps_in_nine_versions():
    assert steps(of_values(141, 143, 140, 118, 119, 117, 90, 91, 89)) == [("3", -17), ("6", -24)]


def test_a_drop_in_the_newest_version_is_no_pass_until_it_is_accepted(tmp_path):
    imported(tmp_path, 141, 143, 140, 142, 141, 142, 140, 143, 99)
    said = interop("history", cwd=tmp_path).stdout
    assert said.startswith("inconclusive: game: FPS fell by 30.0% at 26.0, which is unconfirmed")
    assert interop("history", "--accept", "26.0", "--note", "known", cwd=tmp_path).stdout.startswith("pass: ")


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ((141, 143, 140), "pass"),
        ((141.5, 143, 118.2), "inconclusive"),
        ((100, 200, 170), "inconclusive"),
        ((100, 150, 120), "inconclusive"),
        ((100, 101, 99, 140, 141, 139, 100), "inconclusive"),
        ((*range(100, 124, 3), 95), "inconclusive"),
        ((*range(100, 130), 100), "inconclusive"),
        ((100, 101, 100, 130, 131, 130, 131, 110), "inconclusive"),
        ((100, 101, 100, 130, 131, 130, 131), "improved"),
    ],
)
def test_no_gain_hides_a_loss_that_cannot_be_judged(values, verdict):
    assert next(lines(of_values(*values), with_tables=False)).startswith(verdict)


@pytest.mark.parametrize(
    ("values", "label", "percent", "verdict"),
    [
        ((140, 100, 101, 99, 100, 100), "1", -28, "pass"),
        ((140, 100, 101, 99, 100, 80), "1", -28, "inconclusive"),
        ((*[100] * 20, 94, 93, 93, 93), "20", -6, "pass"),
        ((*[100] * 20, 94, 50, 50, 50), "20", -6, "regressed"),
    ],
)
def test_an_accepted_loss_covers_no_other(values, label, percent, verdict):
    found = of_values(*values)
    accepted = Acceptance(
        created=now(),
        machine=found.series[0].machine,
        scene="wave",
        label=label,
        kind=ChangeKind.DROP,
        change_percent=percent,
        note="known",
    )
    assert next(lines(found.with_notes([accepted]), with_tables=False)).startswith(verdict)


def test_a_history_under_vsync_is_no_pass():
    said = next(lines(of_values(60, 60, 60, notices=[Notice.CAPPED]), with_tables=False))
    assert said.startswith("inconclusive: wave: vsync")


def test_creep_is_in_the_csv():
    made = [run(scene([100 * 0.995**at]), label=str(at), hours=at, environment=ON_CPU) for at in range(40)]
    rows = csv.DictReader(as_csv(history.build(made)).splitlines())
    assert [float(row["creep_percent"]) for row in rows if row["creep_percent"]] == [
        pytest.approx(-18, abs=2)
    ]


VERSION = "PoCL 3.1, Mesa 22.3.6 llvmpipe"


def in_profile(profile, fps, hours, label=VERSION, lap_frames=4, variables=None, **fields):
    measured = scene(fps, workload=replace(scene().workload, lap_frames=lap_frames))
    environment = replace(ON_CPU, variables=variables or {})
    return run(measured, label=label, hours=hours, profile=profile, environment=environment, **fields)


def live(before, after, fps, hours, **more):
    return [
        in_profile(
            name, rate, hours + later, f"{VERSION} ({name})", base_label=VERSION, pairing=str(hours), **more
        )
        for name, rate, later in ((before, 1000, 0), (after, fps, 0.001))
    ]


@pytest.mark.parametrize(("before", "after"), [("sys", "new"), ("new", "sys"), ("build-9", "build-2")])
def test_before_stays_before_however_the_profiles_are_spelt_and_however_long_the_rounds(before, after):
    made = [*live(before, after, 700, 0, lap_frames=3), *live(before, after, 700, 1, lap_frames=4)]
    for order in (Order.AUTO, Order.VERSION):
        found = history.build(made, order)
        assert len(found.series) == 1
        assert steps(found) == [(f"{VERSION} ({after})", -30)]


def test_unrelated_profiles_are_no_series_of_versions():
    found = history.build([*live("sys", "narrow", 500, 0), *live("sys", "other", 1000, 1)])
    assert steps(found) == [(f"{VERSION} (narrow)", -50)]
    assert [series.title for series in found.series] == [
        "wave (profile sys then narrow)",
        "wave (profile sys then other)",
    ]
    alone = [
        in_profile(
            "softpipe", 30, 0, "PoCL 3.1, Mesa 21.0 softpipe", variables={"GALLIUM_DRIVER": "softpipe"}
        ),
        in_profile("", 1000, 1),
        in_profile("system", 1000, 2),
        in_profile("patched", 200, 3, variables={"LD_LIBRARY_PATH": "/opt/patched"}),
    ]
    found = history.build(alone)
    assert (steps(found), [len(series.points[0].measured) for series in found.series]) == ([], [1, 2, 1])


def test_profiles_of_one_drivers_versions_are_one_series():
    made = [
        in_profile(
            name, fps, hours, f"PoCL {version}", variables={"OCL_ICD_VENDORS": f"/opt/{name}/pocl.icd"}
        )
        for hours, (name, version, fps) in enumerate([("a", 7, 400), ("z", 5, 1000), ("m", 6, 1000)])
    ]
    assert steps(history.build(made)) == [("PoCL 7", -60)]


@pytest.mark.parametrize(
    "names",
    [
        ["old 2", "new 1"],
        ["24.1 sys", "24.1 new"],
        ["Mesa 25.2-devel (git-f00dfa1) x", "Mesa 25.2-devel (git-0badc0d) x"],
    ],
)
def test_words_never_order_labels(names):
    assert labels(history.build(dated(*((label, 100) for label in names)))) == names
