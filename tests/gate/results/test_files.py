import concurrent.futures
import io
import json
import os
import re
import tracemalloc

import pytest
from msgspec.structs import replace
from PIL import Image

from interop.errors import UsageError
from interop.gate.analysis import history
from interop.gate.drivers import profiles
from interop.gate.report import html
from interop.gate.results import baseline, documents, privacy
from interop.gate.results.run import Machine
from interop.gate.results.store import Store, read_run
from tests.commands import python
from tests.runs import MACHINE, run, scene


def test_a_run_comes_back_whole_even_from_a_windows_editor(tmp_path):
    made = run(scene(picture_png=b"\x89PNG"), label='[\n1, 2] é "<b>"')
    path = Store(tmp_path / "new", print).add(made)
    assert read_run(path) == made
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_run(path) == made


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[1]", "not an interop run"),
        (lambda text: '{"benchmarks": []}', "not an interop run"),
        (lambda text: text.replace("interop-run", "interop-baseline"), "it is an interop baseline"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "Upgrade interop"),
        (lambda text: text.replace('"frames": 4', '"frames": 0'), r"samples\[0\].frames"),
    ],
)
def test_a_bad_file_is_named_and_costs_the_store_only_itself(tmp_path, spoil, words):
    warnings = []
    store, good = Store(tmp_path, warnings.append), run()
    store.add(good)
    (tmp_path / "bad.json").write_text(spoil(documents.encoded(run()).decode()))
    with pytest.raises(UsageError, match=words):
        read_run(tmp_path / "bad.json")
    assert [*map(store.whole, store.runs())] == [good]
    assert len(warnings) == 1


def test_a_huge_file_is_refused_before_it_is_read(tmp_path):
    warnings = []
    store = Store(tmp_path, warnings.append)
    store.add(good := run())
    for name in ("huge.json", "huge.accepted"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(3 * 2**30)  # sparse
    tracemalloc.start()
    try:
        assert ([stored.id for stored in store.runs()], store.acceptances()) == ([good.id], [])
        for read in (read_run, baseline.read):
            with pytest.raises(UsageError, match="larger than 512 MiB"):
                read(tmp_path / "huge.json")
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()
    assert ["larger than" in warning for warning in warnings] == [True, True]


def test_a_fifo_in_the_store_costs_one_warning(tmp_path):
    warnings = []
    store = Store(tmp_path, warnings.append)
    store.add(good := run())
    os.mkfifo(tmp_path / f"a-{good.id}.json")
    os.mkfifo(tmp_path / "a.accepted")
    (tmp_path / "zeros.json").symlink_to("/dev/zero")
    assert (len(store.runs()), len(store.runs()), store.acceptances()) == (1, 1, [])
    assert ["not a regular file" in warning for warning in warnings] == [True] * 3


@pytest.mark.parametrize("indent", [None, 4])
def test_runs_come_without_their_bulk_however_their_json_is_laid_out(tmp_path, indent):
    made = run(scene(picture_png=b"\x89PNG"), label='"frame_ms": [')
    store = Store(tmp_path, print)
    path = store.add(made)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=indent, separators=(",", ":")))
    (listed,) = store.runs()
    samples = [replace(sample, frame_ms=[]) for sample in made.scenes[0].samples]
    assert listed == replace(made, scenes=[replace(made.scenes[0], picture_png=b"", samples=samples)])
    assert store.whole(listed) == made


def png(size=(16, 16)):
    Image.radial_gradient("L").resize(size).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "picture",
    [png()[:60], png()[:11] + b"\1" + png()[12:], png()[:36] + b"\4" + png()[37:], png((2100, 2100)), None],
    ids=["cut short", "a short header", "a broken chunk", "huge", "no base64"],
)
def test_a_damaged_picture_costs_a_warning_and_not_the_page(tmp_path, picture):
    warnings = []
    store = Store(tmp_path, warnings.append)
    for hour, fps in enumerate([1000, 1000, 1000, 500]):
        own = picture if picture and fps == 500 else png()
        path = store.add(run(scene(fps, picture_png=own), label=f"1.{hour}", hours=hour))
    if not picture:
        path.write_text(re.sub('(?<="picture_png": ").', "?", path.read_text()))
    page = html.of_history(history.build(store.runs(), whole=store.whole), store.warn)
    (warning,) = warnings
    assert "picture" in warning
    assert "Frame time (ms) by percentile" in page


def test_writers_at_the_same_moment_lose_nothing_and_copies_count_once(tmp_path):
    made = [run(scene(name=f"scene {number}")) for number in range(12)]
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(Store(tmp_path / "runs", print).add, made))
        list(pool.map(lambda accepted: baseline.accept(tmp_path / "baseline.json", accepted), made))
    Store(tmp_path / "runs/from-ci", print).add(made[0])
    assert sorted(stored.id for stored in Store(tmp_path / "runs", print).runs()) == [
        stored.id for stored in made
    ]
    assert len(baseline.read(tmp_path / "baseline.json")) == 12


def test_accepting_replaces_only_these_scenes_of_this_machine(tmp_path):
    path, elsewhere = tmp_path / "baseline.json", Machine("Another CPU", 2)
    for accepted in (
        run(scene(1, "a"), scene(2, "b")),
        replace(run(scene(3, "a")), machine=elsewhere),
        run(scene(4, "a")),
    ):
        baseline.accept(path, accepted)
    for machine, expected in ((MACHINE, [("b", 2), ("a", 4)]), (elsewhere, [("a", 3)])):
        found = [measured for accepted in baseline.of_machine(path, machine) for measured in accepted.scenes]
        assert [(measured.name, round(measured.summary.fps)) for measured in found] == expected


def test_names_homes_and_passwords_are_scrubbed(monkeypatch):
    monkeypatch.setenv("HOME", "/home/kim")
    monkeypatch.setenv("LOGNAME", "kim")
    texts = {
        "a": [
            "/home/kim/x.so:/home/kimberly/y",
            "/tmp/pytest-of-kim",
            "https://kim:pw@example.org/",
            "skim",
        ]
    }
    assert privacy.scrubbed(texts) == {
        "a": ["~/x.so:/home/kimberly/y", "/tmp/pytest-of-USER", "https://example.org/", "skim"]
    }


def test_a_profiles_paths_are_taken_from_its_files_folder(tmp_path):
    (tmp_path / "pocl.icd").touch()
    text = '\ufeff[drivers."3.1"]\r\nenv = { OCL_ICD_VENDORS = "pocl.icd", LP_NUM_THREADS = 1, A = true }\r\n'
    (tmp_path / "interop.toml").write_text(text + "[drivers.system]")
    found = profiles.read(tmp_path / "interop.toml")
    assert found["3.1"].env == {
        "OCL_ICD_VENDORS": str(tmp_path / "pocl.icd"),
        "LP_NUM_THREADS": "1",
        "A": "1",
    }
    assert found["system"] == profiles.Profile("system")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[driver.a]", "unknown key 'driver'"),
        ("[drivers.a]\nevn = {}", "drivers.a has the unknown key 'evn'"),
        ("[drivers.pocl-3.1]", "needs quotes"),
        ("[drivers.a]\nenv = 'X=1'", "must be a table"),
        ("[drivers.a]\nenv = { X = [1] }", "drivers.a.env.X"),
        ("[drivers.a]\npython = ''", "must be the path"),
        ("[drivers.a\n", "line 1"),
        ("[drivers.b]", "no driver profile 'a'.* has b"),
    ],
)
def test_a_bad_configuration_names_its_cause(tmp_path, text, words):
    (tmp_path / "interop.toml").write_text(text)
    with pytest.raises(UsageError, match=words):
        profiles.named("a", tmp_path / "interop.toml")


def test_stored_runs_are_compared_with_no_gpu_package(tmp_path):
    store = Store(tmp_path, print)
    store.add(run(label="old"))
    store.add(run(scene(450), label="new", hours=1))
    source = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys(["pyopencl", "moderngl", "glfw"]))
        sys.argv[1:] = ["compare", "old", "new", "--json", "--store", {str(tmp_path)!r}]
        from interop.__main__ import main
        main()
    """
    done = python(source)
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["scenes"][0]["change_percent"] == pytest.approx(-55)
