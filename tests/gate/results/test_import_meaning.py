"""What a log or a table says beside its numbers: the workload, a cap, the resolution and generated frames."""

import json

import numpy as np
import pytest

from interop.errors import UsageError
from interop.gate.analysis import comparison, settings
from tests.gate.results.test_import import imported

FPS = (140, 60, 80, 105)
NOISE = np.random.default_rng(0).normal(0, 1, 601)
FREE = 1 + 0.03 * NOISE[1:]  # frames of about 1 ms, each on its own
ON_A_BEAT = 1 + 0.03 * np.diff(NOISE)  # a late one shortens the next


def table(labels="aabb", **columns):
    rows = zip(labels, *(cells.split("|") for cells in columns.values()), FPS, strict=True)
    return ",".join(["Driver", *columns, "FPS\n"]) + "".join(",".join(map(str, row)) + "\n" for row in rows)


def log(frame_ms, **columns):
    cells = [np.resize(values, len(frame_ms)).tolist() for values in (frame_ms, *columns.values())]
    rows = (",".join(["demo.exe", *map(str, row)]) for row in zip(*cells, strict=True))
    return "\n".join([",".join(["Application", "MsBetweenPresents", *columns]), *rows, ""])


def capframex(frame_ms, info=None, **columns):
    capture = {"MsBetweenPresents": frame_ms.tolist()} | {
        key: [value] * 600 for key, value in columns.items()
    }
    return json.dumps({"Info": info or {}, "Runs": [{"CaptureData": capture}]})


def compared(before, after):
    return comparison.compare(*settings.matched(before, after))


def compared_logs(folder, before, after):
    sides = ([run for text in texts for run in imported(folder, text)] for texts in (before, after))
    return compared(*sides)


def compared_rows(runs):
    return compared(*([run for run in runs if run.label == label] for label in "ab"))


def test_games_are_not_pooled(tmp_path):
    runs = imported(
        tmp_path, table(Game="Harbour|Canyon|Harbour|Canyon", Resolution="1080p|1080p|1080p|1080p")
    )
    changes = {scene.scene: round(scene.change_percent) for scene in compared_rows(runs).scenes}
    assert changes == {"Harbour": -43, "Canyon": 75}


@pytest.mark.parametrize(
    ("columns", "scenes"),
    [
        ({"Spiel": "x|y|y|x"}, "x|y|y|x"),
        ({"Game": "Harbour|y|harbour.|y"}, "Harbour|y|Harbour|y"),
        ({"Sample": "nbody|fluid|nbody|fluid", "Run #": "1|1|2|2"}, "nbody|fluid|nbody|fluid"),
        ({"Session": "3 Jan 2024|4 Jan 2024|3 Jan 2024|4 Jan 2024"}, "log|log|log|log"),
        ({"Title": "x|y|v|w"}, "x|y|v|w"),
        ({"Game": "x|x|x|x", "API": "DX12|Vulkan|DX12|Vulkan"}, "x, DX12|x, Vulkan|x, DX12|x, Vulkan"),
        ({"scene": "x|x|x|x", "RT": "on|off|on|off"}, "x, RT on|x, RT off|x, RT on|x, RT off"),
        ({"Stufe": "Low|Ultra|Low|Ultra"}, "log, Low|log, Ultra|log, Low|log, Ultra"),
        ({"Lines": "1080|1440|1080|1440"}, "log, Lines 1080|log, Lines 1440|log, Lines 1080|log, Lines 1440"),
        ({"Lauf": "1|2|1|2", "Attempt": "first|second|first|second", "Tester": "x|y|x|y"}, "log|log|log|log"),
        ({"Comment": "x|y|x|y"}, "x|y|x|y"),
        ({"Run": "1|2|1|2", "Trial": "A|B|A|B", "Date": "Mon|Tue|Mon|Tue"}, "log|log|log|log"),
        ({"Measured": "2024-01-02|2024-01-03|2024-01-02|2024-01-03"}, "log|log|log|log"),
        ({"Notes": "|again||again", "Bemerkung": "so|la|ti|do", "Rig": "x|x|x|x"}, "log|log|log|log"),
        ({"1% Low": "50|60|50|60", "GPU temp": "70|71|70|71", "Other": "3|4|4|5"}, "log|log|log|log"),
    ],
    ids=lambda columns: "-".join(columns) if isinstance(columns, dict) else "",
)
def test_other_columns_name_the_workload_or_mark_repeats(tmp_path, columns, scenes):
    assert [run.scenes[0].name for run in imported(tmp_path, table(**columns))] == scenes.split("|")


@pytest.mark.parametrize(
    ("labels", "cells"),
    [("aabb", "1|2|1|2"), ("abcd", "x|x|y|y"), ("aaaa", "x|y|v|w"), ("aabb", "x||x|"), ("abab", "x||y|")],
)
def test_a_column_in_doubt_is_refused_until_the_user_chooses(tmp_path, labels, cells):
    text = table(labels, Kind=cells)
    with pytest.raises(UsageError, match=r"--workload 'Kind'.*--ignore 'Kind'"):
        imported(tmp_path, text)
    apart = imported(tmp_path, text, workload_columns=("kind",))
    pooled = imported(tmp_path, text, ignored_columns=("Kind",))
    assert len({run.scenes[0].name for run in apart}) == len(set(cells.split("|")))
    assert {run.scenes[0].name for run in pooled} == {"log"}
    with pytest.raises(UsageError, match=r"no column 'game'.*Kind"):
        imported(tmp_path, text, workload_columns=("Game",))


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"Resolution": "4K|4K|1080p|1080p"}, "resolution"), ({"VSync": "on|on|on|on"}, "vsync")],
)
def test_rows_under_other_settings_or_vsync_are_not_compared(tmp_path, columns, words):
    result = compared_rows(imported(tmp_path, table(**columns)))
    assert (result.verdict, words in result.reason) == ("inconclusive", True)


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
        (log(1000 / 141 * ON_A_BEAT), True),
        (log(1000 / 81.5 * ON_A_BEAT), False),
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
