import hashlib

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from interop.gate.analysis import importing, reimporting
from interop.gate.results.run import Environment, FrameTimes, Machine, Measurement, Sample, Workload
from interop.gate.results.store import Store
from tests import runs
from tests.commands import interop

ROWS = [("a", 60.0), ("b", 600.0), ("c", 62.0), ("d", 63.0)]
A, B, C, D = ROWS


def take(folder, content, name="fps.csv", removes=False, warnings=None, **naming):
    if isinstance(content, list):
        content = "label,value\n" + "".join(f"{label},{fps}\n" for label, fps in content)
    (folder / name).write_text(content, "utf-8")
    warn = ([] if warnings is None else warnings).append
    store = Store(folder / "runs", warn)
    changes = reimporting.plan(
        store.runs(), importing.read([folder / name], importing.Naming(**naming), warn), removes, warn
    )
    reimporting.apply(changes, store)
    return changes


def rows_of(found):
    return [(run.label, run.scenes[0].summary.fps) for run in found]


def history(folder):
    return rows_of(Store(folder / "runs", print).runs())


def store_as_release_1(folder, label, fps, hashed, source="table", microseconds=0):
    measured = Measurement(
        "fps", "", Workload("fps"), "skip", summary=FrameTimes(fps), samples=[Sample(1, 1 / fps)]
    )
    run = runs.run(
        measured,
        id=hashlib.sha256(hashed).hexdigest()[:16],
        label=label,
        hours=microseconds / 3.6e9,
        source=source,
        machine=Machine("", 0, name="imported"),
        environment=Environment(),
    )
    Store(folder / "runs", print).add(run)


def take_as_release_1(folder, rows):
    for place, (label, fps) in enumerate(rows):
        store_as_release_1(
            folder, label, fps, repr(((None, "fps", label, fps), 1)).encode(), microseconds=place
        )


@pytest.mark.parametrize("first_import", [take, take_as_release_1])
@pytest.mark.parametrize(
    ("table", "set_aside"),
    [
        (ROWS, []),
        ([A, ("b", 61.0), C, D], [B]),
        ([("a", 6.0), B, C, ("d", 6.0)], [A, D]),
        ([A, ("b2", 600.0), C, D], [B]),
        ([("w", 1.0), A, ("x", 1.0), ("y", 1.0), B, C, D, ("z", 1.0)], []),
        ([D, A, C, B], []),
        ([A, A, B, C, D], []),
    ],
    ids=["same", "corrected", "ends corrected", "relabelled", "inserted", "reordered", "repeated"],
)
def test_a_table_imported_again_gives_its_own_history(tmp_path, first_import, table, set_aside):
    first_import(tmp_path, ROWS)
    changes = take(tmp_path, table)
    assert (history(tmp_path), rows_of(changes.set_aside), changes.kept) == (table, set_aside, [])
    assert len(list(tmp_path.glob("runs/*.json.replaced"))) == len(set_aside)
    assert take(tmp_path, table) == reimporting.Changes([], [], [], [])


@pytest.mark.parametrize("first_import", [take, take_as_release_1])
@pytest.mark.parametrize(
    ("table", "kept", "together"),
    [
        ([A, ("x", 1.0), B, D], [C], [A, ("x", 1.0), B, C, D]),
        ([B, C, D, ("a", 61.0)], [A], [*ROWS, ("a", 61.0)]),
        ([("a", 61.0)], ROWS, [*ROWS, ("a", 61.0)]),
    ],
    ids=["removed", "only the newest", "measured anew"],
)
def test_rows_that_a_table_lacks_are_kept_until_it_replaces_them(
    tmp_path, first_import, table, kept, together
):
    first_import(tmp_path, ROWS)
    assert (rows_of(take(tmp_path, table).kept), history(tmp_path)) == (kept, together)
    assert (rows_of(take(tmp_path, table, removes=True).set_aside), history(tmp_path)) == (kept, table)


def test_another_table_of_the_same_scene_is_left_alone(tmp_path):
    take(tmp_path, [A, B], "one.csv", scene="x")
    take(tmp_path, [("b", 601.0)], "other.csv", scene="x")
    changes = take(tmp_path, [A, ("b", 61.0)], "one.csv", removes=True, scene="x")
    assert (rows_of(changes.set_aside), history(tmp_path)) == ([B], [A, ("b", 61.0), ("b", 601.0)])


TABLES = strategies.lists(
    strategies.tuples(strategies.sampled_from("abc"), strategies.sampled_from([60.0, 61.0])),
    min_size=1,
    max_size=5,
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(strategies.lists(strategies.tuples(TABLES, strategies.booleans()), min_size=2, max_size=4))
def test_any_edits_keep_the_tables_order_and_every_file(tmp_path_factory, imports):
    folder, stored = tmp_path_factory.mktemp("edits"), 0
    for table, removes in imports:
        changes = take(folder, table, removes=removes)
        stored += len(changes.added)
        kept = {run.id for run in changes.kept}
        assert rows_of(run for run in Store(folder / "runs", print).runs() if run.id not in kept) == table
        assert len(list((folder / "runs").iterdir())) == stored


@pytest.mark.parametrize(
    ("misread", "text"),
    [
        ([("ä", 10.0), ("ö", 20.0)], "label,value,unit\nä,10,ms\nö,20,ms\n"),
        ([("Mesa", 100.0), ("Mesa", 50.0)], "label,value\nä,100\nö,50\n"),
        ([("\ufffd", 100.0), ("\ufffd", 50.0)], "label,value\nä,100\nö,50\n"),
    ],
)
def test_rows_that_release_1_misread_are_corrected(tmp_path, misread, text):
    take_as_release_1(tmp_path, misread)
    take(tmp_path, text)
    assert history(tmp_path) == [("ä", 100), ("ö", 50)]


@pytest.mark.parametrize("overlay", [[], [500.0]])
def test_a_log_that_release_1_stored_counts_once(tmp_path, overlay):
    frame_ms = np.array([10.0, 10.0, *overlay])
    hashed = repr((None, None, None)).encode() + frame_ms.tobytes()
    store_as_release_1(tmp_path, "log", 1000 / float(frame_ms.mean()), hashed, "PresentMon")
    rows = "".join(f"game.exe,7,{ms:g},{ms}\n" for ms in frame_ms)
    changes = take(tmp_path, "Application,ProcessID,SwapChainAddress,MsBetweenPresents\n" + rows, "log.csv")
    assert (history(tmp_path), len(changes.set_aside)) == ([("log", 100)], len(overlay))


def test_rows_that_were_pooled_move_to_their_own_scenes(tmp_path):
    take_as_release_1(tmp_path, [("a", 140.0), ("a", 60.0), ("b", 80.0), ("b", 105.0)])
    text = "Driver,Game,FPS\na,Harbour,140\na,Canyon,60\nb,Harbour,80\nb,Canyon,105\n"
    for columns, scenes in [((), ["Harbour", "Canyon"]), (("Game",), ["fps", "fps"])]:
        assert len(take(tmp_path, text, ignored_columns=columns).set_aside) == 4
        assert [run.scenes[0].name for run in Store(tmp_path / "runs", print).runs()] == scenes * 2
        assert take(tmp_path, text, ignored_columns=columns) == reimporting.Changes([], [], [], [])


def test_a_log_that_was_stored_with_its_generated_frames_counts_once(tmp_path):
    take(tmp_path, "MsBetweenPresents\n" + "19\n1\n" * 2, "log.csv")
    take(tmp_path, "MsBetweenPresents,Frame Gen Multiplier\n" + "19,2\n1,2\n" * 2, "log.csv")
    assert history(tmp_path) == [("log", 50)]


def test_the_same_frames_count_once_and_gain_their_driver(tmp_path):
    capture, warnings = '{"Info": {%s}, "Runs": [{"CaptureData": {"MsBetweenPresents": [10]}}]}', []
    take(tmp_path, capture % "", "log.json")
    take(tmp_path, capture % '"GPUDriverVersion": "500.10"', "log.json")
    take(tmp_path, capture % "", "copy.json", warnings=warnings)
    assert [run.environment.gl_version for run in Store(tmp_path / "runs", print).runs()] == ["500.10"]
    assert "same frames as the run 'log'" in warnings[0]


def test_the_command_says_what_it_kept_and_set_aside(tmp_path):
    take(tmp_path, ROWS)
    (tmp_path / "fps.csv").write_text("label,value\na,60\nb,61\nc,62\n")
    done = interop("import", "fps.csv", "--store", "runs", cwd=tmp_path)
    assert "1 run stored in runs, 2 there already, 1 set aside, 1 kept from before" in done.stdout
    assert "Set aside from an earlier import: 'b' at 600 FPS" in done.stderr
    assert "though not in the table: 'd' at 63 FPS" in done.stderr
