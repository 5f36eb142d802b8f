"""Importing a file again, after it has been edited or when it is read differently."""

import hashlib

import pytest
from hypothesis import given, settings, strategies

from interop.gate.results import importing, reimporting
from interop.gate.results.logs.frames import ImportOptions
from interop.gate.results.run import Environment, FrameTimes, Machine, Measurement, Sample, Workload
from interop.gate.results.store import Store
from tests import runs

ROWS = [("a", 60.0), ("b", 600.0), ("c", 62.0), ("d", 63.0)]
A, B, C, D = ROWS


def import_file(folder, content, name="fps.csv", warnings=None, replace=False, **options):
    if isinstance(content, list):
        content = "label,value\n" + "".join(f"{label},{fps}\n" for label, fps in content)
    (folder / name).write_text(content, "utf-8")
    warn = ([] if warnings is None else warnings).append
    files = importing.read([folder / name], ImportOptions(**options), warn)
    return reimporting.add_to_store(Store(folder / "runs", warn), files, replace)


def stored_files(folder):
    return {path.name: path.read_bytes() for path in (folder / "runs").iterdir()}


def assert_changes_nothing(folder, content, **options):
    before = stored_files(folder)
    changes = import_file(folder, content, **options)
    assert (changes.new_ids, changes.set_aside, changes.kept, stored_files(folder)) == (set(), [], [], before)


def store_as_release_1(folder, rows):
    """Store the rows with the ids that release 1.0.0 gave them, and with no file name."""
    for index, (label, fps) in enumerate(rows):
        scene = Measurement(
            "fps", "", Workload("fps"), "skip", summary=FrameTimes(fps), samples=[Sample(1, 1 / fps)]
        )
        run = runs.run(
            scene,
            id=hashlib.sha256(repr(((None, "fps", label, fps), 1)).encode()).hexdigest()[:16],
            label=label,
            hours=index / 3.6e9,
            source="table",
            machine=Machine("", 0, name="imported"),
            environment=Environment(),
        )
        Store(folder / "runs", print).add(run)


def rows_of(stored):
    return [(run.label, run.scenes[0].summary.fps) for run in stored]


def history(folder):
    return rows_of(Store(folder / "runs", print).runs())


@pytest.mark.parametrize("first_import", [import_file, store_as_release_1])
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
    changes = import_file(tmp_path, table)
    assert (history(tmp_path), rows_of(changes.set_aside), changes.kept) == (table, set_aside, [])
    assert len(list(tmp_path.glob("runs/*.json.replaced"))) == len(set_aside)
    assert_changes_nothing(tmp_path, table)


@pytest.mark.parametrize("first_import", [import_file, store_as_release_1])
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
    assert (rows_of(import_file(tmp_path, table).kept), history(tmp_path)) == (kept, together)
    assert (rows_of(import_file(tmp_path, table, replace=True).set_aside), history(tmp_path)) == (kept, table)


def test_another_table_of_the_same_scene_is_left_alone(tmp_path):
    import_file(tmp_path, [A, B], "one.csv", scene="x")
    import_file(tmp_path, [("b", 601.0)], "other.csv", scene="x")
    changes = import_file(tmp_path, [A, ("b", 61.0)], "one.csv", replace=True, scene="x")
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
    for table, replace in imports:
        changes = import_file(folder, table, replace=replace)
        stored += len(changes.new_ids)
        kept = {run.id for run in changes.kept}
        assert rows_of(run for run in Store(folder / "runs", print).runs() if run.id not in kept) == table
        assert len(list((folder / "runs").iterdir())) == stored


def test_rows_that_were_pooled_move_to_their_own_scenes(tmp_path):
    store_as_release_1(tmp_path, [("a", 140.0), ("a", 60.0), ("b", 80.0), ("b", 105.0)])
    text = "Driver,Game,FPS\na,Harbour,140\na,Canyon,60\nb,Harbour,80\nb,Canyon,105\n"
    for columns, scenes in [((), ["Harbour", "Canyon"]), (("Game",), ["fps", "fps"])]:
        assert len(import_file(tmp_path, text, ignored_columns=columns).set_aside) == 4
        assert [run.scenes[0].name for run in Store(tmp_path / "runs", print).runs()] == scenes * 2
        assert_changes_nothing(tmp_path, text, ignored_columns=columns)


def test_a_log_that_was_stored_with_its_generated_frames_counts_once(tmp_path):
    import_file(tmp_path, "MsBetweenPresents\n" + "19\n1\n" * 2, "log.csv")
    import_file(tmp_path, "MsBetweenPresents,Frame Gen Multiplier\n" + "19,2\n1,2\n" * 2, "log.csv")
    assert history(tmp_path) == [("log", 50)]


def test_the_same_frames_count_once_and_gain_their_driver(tmp_path):
    capture, warnings = '{"Info": {%s}, "Runs": [{"CaptureData": {"MsBetweenPresents": [10]}}]}', []
    import_file(tmp_path, capture % "", "log.json")
    import_file(tmp_path, capture % '"GPUDriverVersion": "500.10"', "log.json")
    import_file(tmp_path, capture % "", "copy.json", warnings=warnings)
    assert [run.environment.gl_version for run in Store(tmp_path / "runs", print).runs()] == ["500.10"]
    assert "same frames as the run 'log'" in warnings[0]


@pytest.mark.parametrize(
    ("first", "corrected"),
    [
        ("label,value\na,10\nb,20\n", "label,value (ms)\na,10\nb,20\n"),
        ("label,value\nx,100\ny,50\n", "label,value\na,100\nb,50\n"),
    ],
    ids=["unit", "labels"],
)
def test_a_correction_of_every_row_leaves_none_of_the_old(tmp_path, first, corrected):
    import_file(tmp_path, first)
    import_file(tmp_path, corrected)
    assert history(tmp_path) == [("a", 100), ("b", 50)]


def test_a_table_of_only_the_newest_results_adds_to_the_history(tmp_path):
    for fps in (50, 51, 52):
        changes = import_file(tmp_path, f"Driver,Game,FPS\na,Capped,60\na,Canyon,{fps}\n")
    assert (sorted(history(tmp_path)), changes.set_aside) == (
        [("a", 50), ("a", 51), ("a", 52), ("a", 60)],
        [],
    )


def test_another_swap_chain_takes_the_place_of_the_first(tmp_path):
    log = "Application,SwapChainAddress,MsBetweenPresents\ngame,0x1,10\ngame,0x1,10\ngame,0x2,500\n"
    for swap_chain, fps in [(None, 100), ("0x2", 2), (None, 100)]:
        import_file(tmp_path, log, "log.csv", swap_chain=swap_chain)
        assert history(tmp_path) == [("log", fps)]
