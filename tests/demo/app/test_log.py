import contextlib

import pytest

from interop import UsageError
from interop.demo.app.log import FrameLog

EARLIER = "frame,time\n1,1\n2,2\n3,3\n4,4\n"


def logged(path, frames, is_complete=True, **values):
    warnings = []
    with contextlib.closing(FrameLog(path, frames[0], warnings.append)) as frame_log:
        for frame in frames:
            frame_log.add(frame, {"time": frame * 10, **values})
        if is_complete:
            frame_log.complete()
    return path.read_text(), warnings


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.csv").write_text(EARLIER)
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([5], EARLIER + "5,50\n"),
        ([3, 4, 5], "frame,time\n1,1\n2,2\n3,30\n4,40\n5,50\n"),
        ([1], "frame,time\n1,10\n"),
    ],
    ids=["resumed", "resumed from an earlier snapshot", "fresh"],
)
def test_each_frame_has_one_row(log, frames, expected):
    assert logged(log, frames) == (expected, [])
    assert list(log.parent.iterdir()) == [log]


@pytest.mark.parametrize(
    ("frame", "is_complete", "rows"),
    [(2, True, "1,1\n2,20\n"), (1, False, "1,10\n")],
    ids=["resumed", "fresh and interrupted"],
)
def test_rows_that_a_run_does_not_reach_are_kept_in_a_copy(log, frame, is_complete, rows):
    text, (warning,) = logged(log, [frame], is_complete)
    assert text == f"frame,time\n{rows}"
    assert "a.earlier.csv" in warning
    assert (log.parent / "a.earlier.csv").read_text() == EARLIER


def test_columns_of_either_run_are_kept_after_a_spreadsheet_has_saved_it(log):
    log.write_text("frame,time,old\r\n1,1,7\r\n2,2,8", "utf-8-sig", newline="")
    assert logged(log, [3], new=9)[0] == "frame,time,old,new\n1,1,7,nan\n2,2,8,nan\n3,30,nan,9\n"


def test_another_table_is_refused_and_left_alone(log):
    log.write_text("mass,x\n1,2\n")
    with pytest.raises(UsageError, match="cannot add to it"):
        logged(log, [3])
    assert log.read_text() == "mass,x\n1,2\n"
