import json

import numpy as np
import pytest
from hypothesis import given, strategies

from interop.errors import UsageError
from interop.gate.analysis import importing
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


def runs_of(path, warnings=None, **naming):
    (found,) = importing.read(
        [path], importing.Naming(**naming), ([] if warnings is None else warnings).append
    )
    return found.runs


def imported(folder, text, warnings=None, **naming):
    (folder / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return runs_of(folder / "log.csv", warnings, **naming)


@pytest.mark.parametrize("text", [PRESENTMON, MANGOHUD], ids=["presentmon", "mangohud"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_log_as_people_save_it_gives_the_clean_result(tmp_path, text, saving):
    warnings = []
    (run,) = imported(tmp_path, SAVINGS[saving](text), warnings)
    assert run.scenes[0].samples[0].frame_ms == TIMES
    assert run.scenes[0].summary.low_1_mean_fps == pytest.approx(1000 / 30)
    assert ["cut short" in each for each in warnings] == ([True] if saving == "cut" else [])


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
        "fps,frametime (s)\n" + "".join(f"{1000 / ms},{ms / 1000}\n" for ms in TIMES),
        "Application,FrameTime [µs]\n" + "".join(f"a,{ms * 1000}\n" for ms in TIMES),
        PRESENTMON.encode("utf-16"),
    ],
    ids=["presentmon-2.0", "ocat", "capframex-json", "microseconds", "seconds", "stated-us", "utf-16"],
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
        ("label,value (frame time)\nv1,16\n", "is a time"),
        ("label,value\nv1,16 ms\nv2,17\n", "16 ms"),
        ("Application,FrameTime\na,16 ms\na,17\n", "16 ms"),
        ("label,value (W)\nv1,16\n", "the unit 'W'"),
        ("label,value (%)\nv1,16\n", "the unit '%'"),
        ("label,fps (ms)\nv1,16\n", "both FPS and a time"),
        ("label,value,unit\nv1,16,ms\nv2,16,MB\n", "line 3: the unit 'MB'"),
        ("label,value,unit\nv1,16,ms\nv2,16,\n", "line 3: the unit is empty"),
        ("label,fps,unit\nv1,16,ms\n", "contradicts"),
        ("label,value (ms)\nv1,0\n", "line 2"),
        ("label,value\n1.0,100\n2.0,110\nTotal,210\n", "line 4: 'Total' looks like a summary"),
        ("label,value\na,100\nb,110\nTotals,210\n", "line 4: 'Totals'"),
        ("label,value\na,100\nSubtotal,100\nb,110\n", "line 3: 'Subtotal'"),
        ("fps,frametime (s)\n100,10\n", "do not agree, in s"),
        ("Application,FrameTime (km)\na,10\n", "no unit of time"),
        ("Application,MsBetweenPresents (s)\na,10\n", "in milliseconds by its name"),
        ("x,y\n1,2\n", "no header row"),
        ("Game,Driver,FPS\nx,a,60\n,b,50\n", "line 3: Game is empty"),
        ("label,value,note\na,59,8\nb,60,1\n", "line 2: is 59,8 one number"),
        ("label,value (RTX 4090)\na,59\n", "name the column fps"),
        ("# frame times in ms\nlabel,value\na,16\n", "line 1: this speaks of times"),
        ("Driver,Metric,Value\na,frame time,16\n", "line 2: this speaks of times"),
        ("# Harbour\nDriver,FPS\na,140\nb,80\n# Canyon\na,60\nb,105\n", "line 6: the same labels come again"),
        ("MsBetweenPresents,FrameType\n9,Application\n9,Aplication\n", "line 3: the FrameType 'Aplication'"),
        ("Driver,Mean frame time\na,16\n", "is a time, with no unit"),
        ("Driver Avg FPS\nMesa 24.2 141.5\n", "is 'Avg FPS' one heading"),
        ("Driver,FPS (1080p),FPS (4K)\na,90,40\n", "two columns stand for fps"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        imported(tmp_path, text)


@pytest.mark.slow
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
    (run,) = runs_of(outside_data / f"frame-logs/{name}.csv", process="dwm" if "presentmon" in name else None)
    summary = run.scenes[0].summary
    assert (summary.fps, summary.low_1_mean_fps is None) == (pytest.approx(fps, rel=2e-4), sampled)
    assert ("capped" in run.scenes[0].notices) == ("presentmon" in name or "versioned" in name)
    stated = {"resolution": "3840x2160", "api": "dx12"} if "frameview" in name else {}
    assert run.scenes[0].workload.parameters == stated
    if name == "frameview_log":
        assert (summary.low_1_mean_fps, summary.low_1_percentile_fps) == pytest.approx(
            (9.464, 9.685), abs=0.001
        )


@pytest.mark.parametrize(
    ("name", "process", "words"),
    [
        ("presentmon_v2", None, r"several processes.*\ndwm.exe \(id 1268, 197 frames\)"),
        ("presentmon_v2", "presenter.exe", "(?s)^(?=.*10792).*8320"),
        ("afterburner", None, "Afterburner.*not supported"),
        ("frameview_summary", None, "is a summary"),
    ],
)
def test_real_files_that_are_refused(outside_data, name, process, words):
    with pytest.raises(UsageError, match=words):
        runs_of(outside_data / f"frame-logs/{name}.csv", process=process)


def test_a_table_may_have_numbered_labels_scenes_and_other_columns(tmp_path):
    text = "Driver FPS\nscene,label,fps,frametime\na,Mesa 24,60,16\n"
    assert [(run.scenes[0].name, run.label) for run in imported(tmp_path, text)] == [("a", "Mesa 24")]
    assert [run.label for run in imported(tmp_path, "label,value\n#101,60\n# a remark\n#102,61\n")] == [
        "#101",
        "#102",
    ]


@pytest.mark.filterwarnings("error")
def test_a_frame_time_that_overflows_is_dropped(tmp_path):
    (run,) = imported(tmp_path, "fps,frametime\n100,10\n100,1e308\n100,10\n")
    assert run.scenes[0].samples[0].frame_ms == [10, 10]


@pytest.mark.parametrize(
    "text",
    [
        "label,value (frame time ms)\nä,10\nö,20\n",
        "label,value_ms\nä,10\nö,20\n",
        "label,value [µs]\nä,10000\nö,20000\n",
        "label,value\n,(s)\nä,0.01\nö,0.02\n",
        "label,value,unit\nä,10,ms\nö,50,FPS\n",
        "Unit,Label,Value (frame time)\nms/frame,ä,10\nseconds,ö,0.02\n",
        "label,value,unit\nä,100,frames per second\nö,50,\n",
        "label,value (avg)\nä,100\nö,50\n",
        "label,FPS (144 Hz)\nä,100\nö,50\n",
        "label,FPS (Series S)\nä,100\nö,50\n",
        "Driver,Avg FPS,1% Low\nä,100,98\nö,50,40\n",
        "| Driver | **Average FPS** |\n|---|---|\n| ä | **100** |\n| ö | 50 |\n",
        "Driver;FPS (min);FPS (avg);FPS (max);FPS (1% low)\nä;1;100;200;2\nö;1;50;200;2\n",
        "Version,Min FPS,fps_mean,Max FPS,Avg frame time (ms)\nä,1,100,200,10\nö,1,50,200,20\n",
        "Driver,Mean frame time (ms)\nä,10\nö,20\n",
        "Driver,frametime_ms\nä,10\nö,20\n",
        "label,value (1/s)\nä,100\nö,50\n",
        "label,value\nä,100\nö,50\n".encode("cp1252"),
    ],
)
def test_a_tables_units_are_honoured(tmp_path, text):
    warnings = []
    found = {run.label: run.scenes[0].summary.fps for run in imported(tmp_path, text, warnings)}
    assert (found, warnings) == (pytest.approx({"ä": 100, "ö": 50}), [])


def test_labels_that_start_as_comments_do_are_rows(tmp_path):
    runs = imported(tmp_path, "label,value\n#101 fix shadows,100\n#102 new fog,50\nmain,100\n")
    assert [run.label for run in runs] == ["#101 fix shadows", "#102 new fog", "main"]


@pytest.mark.parametrize(
    ("text", "naming", "words"),
    [
        (PRESENTMON, {"workload_columns": ("Game",)}, "--workload and --ignore do not apply"),
        ("scene,label,value\nx,a,59\n,a,60\n", {"scene": "y"}, "--scene does not apply to 1 of its 2 rows"),
        ("label,value\na,59\n", {"process": "game"}, "--process does not apply"),
        ("MsBetweenPresents\n10\n", {"process": "game"}, "--process does not apply"),
        (
            '{"Runs": [{"CaptureData": {"MsBetweenPresents": [1]}}]}',
            {"process": "a"},
            "--process does not apply",
        ),
        (MANGOHUD, {"swap_chain": "0x1"}, "--swap-chain does not apply"),
        (PRESENTMON + "b.exe,8,0x2,5,0,0\n" * 2, {"process": "game"}, "left out 2 frames of 1 other process"),
    ],
)
def test_what_is_left_out_or_has_no_effect_is_said(tmp_path, text, naming, words):
    warnings = []
    imported(tmp_path, text, warnings, **naming)
    (warning,) = warnings
    assert words in warning


def test_a_log_is_judged_on_its_main_swap_chain(tmp_path):
    text, warnings = PRESENTMON.replace("\n", "\ngame.exe,7,0x00B0,500,0,0\n", 2), []
    (main,), (other,) = imported(tmp_path, text, warnings), imported(tmp_path, text, swap_chain="0xb0")
    assert (main.scenes[0].samples[0].frame_ms, other.scenes[0].summary.fps) == (TIMES, 2)
    assert "Left out 2 frames of 1 other swap chain: 0x00B0" in warnings[0]
    with pytest.raises(UsageError, match=r"no swap chain '0x2'. It has 0x1 \(5 frames\)"):
        imported(tmp_path, text, swap_chain="0x2")


def test_capframex_names_the_driver_in_either_of_two_keys(tmp_path):
    info = {"BaseDriverVersion": None, "GPUDriverVersion": "500.10"}
    (run,) = imported(
        tmp_path, json.dumps({"Info": info, "Runs": [{"CaptureData": {"MsBetweenPresents": TIMES}}]})
    )
    assert run.environment.gl_version == "500.10"


STEADY = np.random.default_rng(0).normal(16, 0.2, 200)
UNEVEN = np.resize([4.0, 36.0], 200)


@pytest.mark.parametrize(
    ("frame_ms", "gap_ms", "sampled"),
    [
        (STEADY, STEADY, False),
        (UNEVEN, UNEVEN, False),
        (UNEVEN, np.roll(UNEVEN, 1), False),
        (STEADY, np.where(np.arange(200) == 50, 60_000, STEADY), False),
        (STEADY, np.full(200, 100), True),
        (STEADY, np.full(200, 18), True),
        (STEADY, np.full(200, 10), True),
        (UNEVEN, np.full(200, 20), True),
        (STEADY / 32, np.full(200, 500), True),
    ],
    ids=["steady", "uneven", "late clock", "paused", "100 ms", "18 ms", "10 ms", "at the mean", "1 in 1000"],
)
def test_a_log_is_sampled_only_where_a_timer_sets_its_rows_apart(tmp_path, frame_ms, gap_ms, sampled):
    rows = (
        f"{1000 / ms},{ms},{round(at * 1e6)}\n" for ms, at in zip(frame_ms, np.cumsum(gap_ms), strict=True)
    )
    (run,) = imported(tmp_path, "fps,frametime,elapsed\n" + "".join(rows))
    assert run.scenes[0].notices == (["sampled"] if sampled else [])


@pytest.mark.parametrize("config", ["[drivers.new]", "[drivers.new"])
def test_the_output_counts_what_is_left_out_and_names_a_label_that_is_a_profile(tmp_path, config):
    (tmp_path / "interop.toml").write_text(config)
    (tmp_path / "fps.csv").write_text("label,value,by\nold,60,me\n\n# a remark\nnew,61,me\n")
    done = interop("import", "fps.csv", cwd=tmp_path)
    assert done.returncode == 0
    assert "Left out of fps.csv: 1 comment, 1 blank line and 1 column (by)." in done.stdout
    assert ("'label:new'" in done.stderr) == config.endswith("]")
