import pytest

from interop.errors import UsageError
from tests.gate.results.logs.samples import compared, imported

FPS = (140, 60, 80, 105)


def table(labels="aabb", **columns):
    rows = zip(labels, *(cells.split("|") for cells in columns.values()), FPS, strict=True)
    return ",".join(["Driver", *columns, "FPS\n"]) + "".join(",".join(map(str, row)) + "\n" for row in rows)


def compared_rows(runs):
    return compared(*([run for run in runs if run.label == label] for label in "ab"))


def test_a_table_may_have_numbered_labels_scenes_and_other_columns(tmp_path):
    text = "Driver FPS\nscene,label,fps,frametime\na,Mesa 24,60,16\n"
    assert [(run.scenes[0].name, run.label) for run in imported(tmp_path, text)] == [("a", "Mesa 24")]
    assert [run.label for run in imported(tmp_path, "label,value\n#101,60\n# a remark\n#102,61\n")] == [
        "#101",
        "#102",
    ]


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
    ("text", "words"),
    [
        ("label;value\na;1,500\n", "decimal mark"),
        ("label;value\na;1.500\n", "decimal mark"),
        ("label,value\na,0\n", "line 2"),
        ("label,value\na,1\n,2\n", "line 3: the label is empty"),
        ("label,value\na,600\nb,6", "cut short"),
        ("label,value\nv1,n/a\nv2,60\n", "line 2"),
        ("label;value;date\nv1;59,940;01.02.2024\n", "decimal mark"),
        ("label,value (frame time)\nv1,16\n", "is a time"),
        ("label,value\nv1,16 ms\nv2,17\n", "16 ms"),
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
        ("Game,Driver,FPS\nx,a,60\n,b,50\n", "line 3: Game is empty"),
        ("label,value,note\na,59,8\nb,60,1\n", "line 2: is 59,8 one number"),
        ("label,value (RTX 4090)\na,59\n", "name the column fps"),
        ("# frame times in ms\nlabel,value\na,16\n", "line 1: this speaks of times"),
        ("Driver,Metric,Value\na,frame time,16\n", "line 2: this speaks of times"),
        ("# Harbour\nDriver,FPS\na,140\nb,80\n# Canyon\na,60\nb,105\n", "line 6: the same labels come again"),
        ("Driver,Mean frame time\na,16\n", "is a time, with no unit"),
        ("Driver Avg FPS\nMesa 24.2 141.5\n", "is 'Avg FPS' one heading"),
        ("Driver,FPS (1080p),FPS (4K)\na,90,40\n", "two columns stand for fps"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        imported(tmp_path, text)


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
