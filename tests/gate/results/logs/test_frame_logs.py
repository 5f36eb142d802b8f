import json

import numpy as np
import pytest
from hypothesis import given, strategies

from interop.errors import UsageError
from tests.gate.results.logs.samples import FPS, MANGOHUD, PRESENTMON, TIMES, compared, imported, runs_of

WAYS_TO_SAVE = {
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
NOISE = np.random.default_rng(0).normal(0, 1, 601)
FREE = 1 + 0.03 * NOISE[1:]  # frames of about 1 ms, each on its own
PACED = 1 + 0.03 * np.diff(NOISE)  # a late one shortens the next


def log(frame_ms, **columns):
    cells = [np.resize(values, len(frame_ms)).tolist() for values in (frame_ms, *columns.values())]
    rows = (",".join(["demo.exe", *map(str, row)]) for row in zip(*cells, strict=True))
    return "\n".join([",".join(["Application", "MsBetweenPresents", *columns]), *rows, ""])


def capframex(frame_ms, info=None, **columns):
    capture = {"MsBetweenPresents": frame_ms.tolist()} | {
        key: [value] * 600 for key, value in columns.items()
    }
    return json.dumps({"Info": info or {}, "Runs": [{"CaptureData": capture}]})


def compared_logs(folder, before, after):
    sides = ([run for text in texts for run in imported(folder, text)] for texts in (before, after))
    return compared(*sides)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PRESENTMON.replace("9.25", "#DIV/0!"), "line 3"),
        (PRESENTMON.replace("0x1,9.25", "9.25"), "line 3"),
        (PRESENTMON.replace("9.25", "9,25"), "line 3"),
        (PRESENTMON.replace("9.25", '"9.25'), "line 3"),
        ("fps,frametime\n60,3000\n", "do not agree"),
        ("Application,FrameTime\na,16 ms\na,17\n", "16 ms"),
        ("fps,frametime (s)\n100,10\n", "do not agree, in s"),
        ("Application,FrameTime (km)\na,10\n", "not a unit of time"),
        ("Application,MsBetweenPresents (s)\na,10\n", "in milliseconds by its name"),
        ("x,y\n1,2\n", "no header row"),
        ("MsBetweenPresents\n0\n", "no frame with a possible time"),
        ('{"format": "interop-run"}', "not a whole CapFrameX capture.*copy it into the store"),
        ("MsBetweenPresents,FrameType\n9,Application\n9,Aplication\n", "line 3: the FrameType 'Aplication'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        imported(tmp_path, text)


@pytest.mark.parametrize("text", [PRESENTMON, MANGOHUD], ids=["presentmon", "mangohud"])
@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_log_as_people_save_it_gives_the_clean_result(tmp_path, text, way):
    warnings = []
    (run,) = imported(tmp_path, WAYS_TO_SAVE[way](text), warnings)
    assert run.scenes[0].samples[0].frame_ms == TIMES
    assert run.scenes[0].summary.low_1_mean_fps == pytest.approx(1000 / 30)
    assert ["cut short" in warning for warning in warnings] == ([True] if way == "cut" else [])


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


@pytest.mark.filterwarnings("error")
def test_a_frame_time_that_overflows_is_dropped(tmp_path):
    (run,) = imported(tmp_path, "fps,frametime\n100,10\n100,1e308\n100,10\n")
    assert run.scenes[0].samples[0].frame_ms == [10, 10]


@pytest.mark.parametrize(
    ("text", "options", "words"),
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
def test_what_is_left_out_or_has_no_effect_is_said(tmp_path, text, options, words):
    warnings = []
    imported(tmp_path, text, warnings, **options)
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


@pytest.mark.parametrize(
    ("text", "is_capped"),
    [
        (log(20 * FREE, SyncInterval=1), True),
        (log(20 * FREE, SyncInterval=1, MsGPUBusy=19.9), False),
        (log(20 * FREE, SyncInterval=1, AllowsTearing=1), False),
        (log(20 * FREE, SyncInterval=-1, AllowsTearing=0), False),
        (log(16.683 + 0.05 * NOISE, SyncInterval=0, MsGPUBusy=6), True),
        (log(1000 / 141 + 0.02 * NOISE, MsGPUBusy=3), True),
        (log(1000 / 60 + 0.05 * NOISE), False),
        (log(np.full(600, 1000 / 144)), False),
        (log(np.tile([9.9, 10.1], 300), MsGPUBusy=6), False),
        (log(1000 / 141 * PACED), True),
        (log(1000 / 81.5 * PACED), False),
        (log(1000 / 60 * FREE), False),
        (log(np.full(600, 10)), False),
        (capframex(20 * FREE, SyncInterval=1, GpuActive="NaN"), True),
        (capframex(20 * FREE, SyncInterval=0), False),
        ("fps,frametime,gpu_load\n" + "144,6.944,40\n" * 50, True),
        ("fps,frametime,gpu_load\n" + "144,6.944,99\n" * 50, False),
    ],
    ids=range(17),
)
def test_a_cap_shows_in_the_columns_or_in_the_frames(tmp_path, text, is_capped):
    assert imported(tmp_path, text)[0].scenes[0].notices == (["capped"] if is_capped else [])


@pytest.mark.parametrize(("frame_ms", "verdict"), [(10, "pass"), (20, "regressed")])
def test_steady_logs_are_compared_as_usual(tmp_path, frame_ms, verdict):
    before, after = ([log(np.full(600, ms))] for ms in (10, frame_ms))
    assert compared_logs(tmp_path, before, after).verdict == verdict


def test_vsync_never_passes(tmp_path):
    before, after = ([log(16.667 + 0.05 * NOISE, SyncInterval=1, MsGPUBusy=ms)] * 3 for ms in (6, 14))
    result = compared_logs(tmp_path, before, after)
    assert (result.verdict, "vsync" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    "text",
    [
        log(FREE, Resolution=["WINDOWED", "1280x720"]),
        log(FREE, Width=1280, Height=720),
        "//Resolution=1280 x 720\n" + log(FREE),
        capframex(FREE, {"ResolutionInfo": "1280x720"}),
    ],
    ids=["frameview", "ocat", "capframex", "json"],
)
def test_the_resolution_is_kept(tmp_path, text):
    assert imported(tmp_path, text)[0].scenes[0].workload.parameters == {"resolution": "1280x720"}


def test_logs_are_compared_at_like_resolutions(tmp_path):
    large, small = log(10 * FREE, Resolution="2560x1440"), log(6 * FREE, Resolution="1280x720")
    result = compared_logs(tmp_path, [large], [small])
    assert (result.verdict, "resolution 2560x1440 and 1280x720" in result.reason) == ("inconclusive", True)
    slower = log(30 * FREE, Resolution="2560x1440")
    result = compared_logs(tmp_path, [large, small], [slower, small])
    assert (result.verdict, result.reason.split()[0]) == ("regressed", "demo.exe:resolution=2560x1440:")
    assert compared_logs(tmp_path, [log(10 * FREE)], [slower]).verdict == "regressed"
    with pytest.raises(UsageError, match="line 3: the resolution changes"):
        imported(tmp_path, log(FREE, Resolution=["2560x1440", "1280x720"]))


@pytest.mark.parametrize(
    ("presented_ms", "columns"),
    [
        ([13.3, 0.5, 0.2], {"Frame Gen Multiplier": 3}),
        ([7, 7], {"FrameType": ["Intel XeSS-FG", "Application"]}),
        ([14, 14], {"FrameType": ["Application", "AMD AFMF"], "MsBetweenAppStart": [14, "NA"]}),
    ],
)
def test_generated_frames_are_not_counted(tmp_path, presented_ms, columns):
    text = log(np.tile(presented_ms, 100), **columns)
    assert imported(tmp_path, text)[0].scenes[0].summary.fps == pytest.approx(1000 / 14)
    result = compared_logs(tmp_path, [log(10 * FREE)], [text])
    assert (result.verdict, "frame generation off and" in result.reason) == ("inconclusive", True)
