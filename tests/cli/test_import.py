import pytest

from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused
from tests.gate.results.logs.samples import PRESENTMON


def test_a_table_is_stored_once_and_in_order_even_as_it_grows(tmp_path):
    (tmp_path / "fps.csv").write_text("label,value\nz,100\n3.10,101\n")
    assert [run["label"] for run in interop_json("import", "fps.csv", cwd=tmp_path)["runs"]] == [
        "z",
        "3.10",
    ]
    (tmp_path / "fps.csv").write_text("label,value\nz,100\n3.10,101\n3.9,40\n")
    assert [run["new"] for run in interop_json("import", "fps.csv", cwd=tmp_path)["runs"]] == [
        False,
        False,
        True,
    ]
    history = interop_json("history", cwd=tmp_path)
    assert [point["label"] for point in history["series"][0]["points"]] == ["z", "3.10", "3.9"]
    assert [point["label"] for point in history["change_points"]] == ["3.9"]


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


@pytest.mark.parametrize("config", ["[drivers.new]", "[drivers.new"])
def test_the_output_counts_what_is_left_out_and_names_a_label_that_is_a_profile(tmp_path, config):
    (tmp_path / "interop.toml").write_text(config)
    (tmp_path / "fps.csv").write_text("label,value,by\nold,60,me\n\n# a remark\nnew,61,me\n")
    done = interop("import", "fps.csv", cwd=tmp_path)
    assert done.returncode == 0
    assert "Left out of fps.csv: 1 comment, 1 blank line and 1 column (by)." in done.stdout
    assert ("'label:new'" in done.stderr) == config.endswith("]")


def test_the_command_says_what_it_kept_and_set_aside(tmp_path):
    (tmp_path / "fps.csv").write_text("label,value\na,60\nb,600\nc,62\nd,63\n")
    interop_json("import", "fps.csv", "--store", "runs", cwd=tmp_path)
    (tmp_path / "fps.csv").write_text("label,value\na,60\nb,61\nc,62\n")
    done = interop("import", "fps.csv", "--store", "runs", cwd=tmp_path)
    assert "1 run stored in runs, 2 there already, 1 set aside, 1 kept from before" in done.stdout
    assert "Set aside from an earlier import: 'b' at 600 FPS" in done.stderr
    assert "though not in the table: 'd' at 63 FPS" in done.stderr


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("fps,frametime,elapsed\n100,10,0\n100,10,1e8\n100,10,2e8\n", "it has no 1% lows"),
        ("MsBetweenPresents,SyncInterval\n16.7,1\n", "vsync or a frame cap set the pace"),
        ("MsBetweenPresents,Frame Gen Multiplier\n19,2\n1,2\n", "Generated frames are not counted"),
    ],
    ids=["sampled", "capped", "generated"],
)
def test_the_output_says_what_a_log_cannot_show(tmp_path, text, remark):
    (tmp_path / "log.csv").write_text(text)
    done = interop("import", "log.csv", "--replace", cwd=tmp_path)
    assert remark in done.stdout
    assert "--replace applies only to tables" in done.stderr


def test_a_table_takes_no_label(tmp_path):
    (tmp_path / "fps.csv").write_text("label,value\na,60\n")
    assert_refused(interop("import", "fps.csv", "--label", "b", cwd=tmp_path), 2, "Leave out --label")
