import json

import pytest
from hypothesis import given, strategies

from interop.analysis import importing
from interop.errors import UsageError
from interop.results import logs
from tests.commands import assert_refused, interop, interop_json

TIMES = [10.5, 9.25, 12.125, 8.0, 30.0]
FPS = 5000 / sum(TIMES)
PRESENTMON = "Application,ProcessID,SwapChainAddress,MsBetweenPresents,MsInPresentAPI,Dropped\n" + "".join(
    f"game.exe,7,0x1,{ms},0.125,0\n" for ms in TIMES
)
MANGOHUD = "os,cpu,gpu\nLinux,A CPU,A GPU (LLVM 15)\nfps,frametime,cpu_load,elapsed\n" + "".join(
    f"{1000 / ms:.4f},{ms},50,{round(sum(TIMES[: row + 1]) * 1e6)}\n" for row, ms in enumerate(TIMES)
)
SAVINGS = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").replace("game,exe", "game.exe"),
    "tabs": lambda text: text.replace(",", "\t"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "capitals": str.upper,
    "blank rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "FPS and frametime by driver\n\n" + text,
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "cut": lambda text: text + text.splitlines()[-1][:9],
}


def imported(folder, text, warnings=None, **naming):
    (folder / "log.csv").write_text(text, newline="")
    return importing.runs_of(
        [folder / "log.csv"], importing.Naming(**naming), ([] if warnings is None else warnings).append
    )


@pytest.mark.parametrize("text", [PRESENTMON, MANGOHUD], ids=["presentmon", "mangohud"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_log_as_people_save_it_gives_the_clean_result(tmp_path, text, saving):
    warnings = []
    (run,) = imported(tmp_path, SAVINGS[saving](text), warnings)
    assert run.scenes[0].samples[0].frame_ms == TIMES
    assert run.scenes[0].summary.low_1_mean_fps == pytest.approx(1000 / 30)
    assert ["cut short" in each for each in warnings] == [True] * (saving == "cut")


@given(strategies.sampled_from([PRESENTMON, MANGOHUD]), strategies.integers(0, 250))
def test_a_log_cut_anywhere_is_never_misread(tmp_path_factory, text, length):
    try:
        (run,) = imported(tmp_path_factory.getbasetemp(), text[:length])
    except UsageError:
        return
    frame_ms = run.scenes[0].samples[0].frame_ms
    assert frame_ms == TIMES[: len(frame_ms)]


@pytest.mark.parametrize(
    "text",
    [
        "Application,ProcessID,CPUBusy,CPUWait\n" + "".join(f"a,1,{ms - 1},1\n" for ms in TIMES),
        "Application,ProcessID,MsBetweenPresents,Dropped,OS,GPU\n"
        + "".join(f"a,1,{ms},0{',Windows,A GPU' * (ms == 10.5)}\n" for ms in TIMES),
        json.dumps({"Info": {"ProcessName": "a"}, "Runs": [{"CaptureData": {"MsBetweenPresents": TIMES}}]}),
        "fps,frametime\n" + "".join(f"{1000 / ms},{ms * 1000}\n" for ms in TIMES),
    ],
    ids=["presentmon-2.0", "ocat", "capframex-json", "microseconds"],
)
def test_other_layouts(tmp_path, text):
    assert imported(tmp_path, text)[0].scenes[0].summary.fps == pytest.approx(FPS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PRESENTMON.replace("9.25", "#DIV/0!"), "line 3"),
        (PRESENTMON.replace("0x1,9.25", "9.25"), "line 3"),
        (PRESENTMON.replace("9.25", "9,25"), "line 3"),
        (PRESENTMON.replace("9.25", '"9.25'), "line 3"),
        ("label;value\na;1,500\n", "decimal mark"),
        ("label;value\na;1.500\n", "decimal mark"),
        ("label,value\na,0\n", "line 2"),
        ("label,value\na,600\nb,6", "cut short"),
        ("fps,frametime\n60,3000\n", "do not agree"),
        ("label,value\nv1,n/a\nv2,60\n", "line 2"),
        ("label;value;date\nv1;59,940;01.02.2024\n", "decimal mark"),
        ("label,value (ms)\nv1,16\n", "is a time"),
        ("x,y\n1,2\n", "no header row"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        imported(tmp_path, text)


def test_a_table_is_stored_once_and_in_order_even_as_it_grows(tmp_path):
    (tmp_path / "fps.csv").write_text("label,value\nz,100\n3.10,101\n")
    assert [each["label"] for each in interop_json("import", "fps.csv", cwd=tmp_path)["runs"]] == [
        "z",
        "3.10",
    ]
    (tmp_path / "fps.csv").write_text("label,value\nz,100\n3.10,101\n3.9,40\n")
    assert [each["new"] for each in interop_json("import", "fps.csv", cwd=tmp_path)["runs"]] == [
        False,
        False,
        True,
    ]
    history = interop_json("history", cwd=tmp_path)
    assert [each["label"] for each in history["series"][0]["points"]] == ["z", "3.10", "3.9"]
    assert [each["label"] for each in history["change_points"]] == ["3.9"]


def test_logs_are_compared_as_one_sample_each(tmp_path):
    (tmp_path / "old.csv").write_text(PRESENTMON)
    (tmp_path / "new.csv").write_text(PRESENTMON.replace(",30.0", ",300"))
    (tmp_path / "bad.csv").write_text("?")
    assert_refused(interop("import", "old.csv", "bad.csv", cwd=tmp_path), 2, "bad.csv")
    assert not (tmp_path / "captures").exists()
    interop_json("import", "old.csv", "new.csv", cwd=tmp_path)
    done = interop("compare", "old", "new", cwd=tmp_path)
    assert done.returncode == 1
    assert "one log is one sample" in done.stdout


@pytest.mark.parametrize(
    ("name", "fps", "sampled"),
    [
        ("frameview_log", 11.261, False),
        ("presentmon_v1", 40.858, False),
        ("presentmon_v2", 41.008, False),
        ("presentmon_current", 41.007, False),
        ("capframex", 286.324, False),
        ("mangohud_0.8_sampled", 241.201, True),
        ("mangohud_0.6.8_perframe", 321.4, False),
        ("mangohud_0.6.8_sampled", 338.4, True),
        ("mangohud_0.6.8_versioned", 59.87, False),
    ],
)
def test_real_logs(outside_data, name, fps, sampled):
    naming = importing.Naming(process="dwm" if "presentmon" in name else None)
    (run,) = importing.runs_of([outside_data / f"frame-logs/{name}.csv"], naming, print)
    summary = run.scenes[0].summary
    assert (summary.fps, summary.low_1_mean_fps is None) == (pytest.approx(fps, rel=2e-4), sampled)
    if name == "frameview_log":
        assert (summary.low_1_mean_fps, summary.low_1_percentile_fps) == pytest.approx(
            (9.464, 9.685), abs=0.001
        )


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("presentmon_v2", (), ("several processes", "dwm.exe (id 1268, 197 frames)")),
        ("presentmon_v2", ("--process", "presenter.exe"), ("10792", "8320")),
        ("afterburner", (), ("Afterburner", "not supported")),
        ("frameview_summary", (), ("summary",)),
    ],
)
def test_real_files_that_are_refused(outside_data, tmp_path, name, options, words):
    assert_refused(
        interop("import", outside_data / f"frame-logs/{name}.csv", *options, cwd=tmp_path), 2, *words
    )


def test_a_table_may_have_numbered_labels_scenes_and_other_columns(tmp_path):
    text = "Driver FPS\nscene,label,fps,frametime\na,Mesa 24,60,16\n"
    assert [(run.scenes[0].name, run.label) for run in imported(tmp_path, text)] == [("a", "Mesa 24")]
    assert [run.label for run in imported(tmp_path, "label,value\n#101,60\n# a remark\n#102,61\n")] == [
        "#101",
        "#102",
    ]


def test_a_corrected_table_names_the_rows_that_it_outdates(tmp_path):
    first, second = (imported(tmp_path, f"label,value\na,60\nb,{fps}\nc,60\n") for fps in (600, 60))
    assert importing.outdated(first, second) == [first[1]]


@pytest.mark.filterwarnings("error")
def test_a_frame_time_that_overflows_is_dropped(tmp_path):
    (tmp_path / "a.csv").write_text("fps,frametime\n100,10\n100,1e308\n100,10\n")
    assert logs.read(tmp_path / "a.csv", None, print).frame_ms.tolist() == [10, 10]


def test_a_row_of_totals_is_no_run(tmp_path):
    (tmp_path / "a.csv").write_text("label,value\n1.0,100\n2.0,110\nTotal,210\n")
    with pytest.raises(UsageError, match="line 4: 'Total' looks like a summary"):
        logs.read(tmp_path / "a.csv", None, print)
