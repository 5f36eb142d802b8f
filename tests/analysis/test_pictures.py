"""The verdict on pictures, on made-up ones. tests/gate/test_pictures.py has real drivers."""

import numpy as np
import pytest
from msgspec.structs import replace

from interop.analysis import history
from interop.analysis.comparison import compare
from interop.analysis.criteria import Criteria, OnChangedPicture
from interop.report import history as history_report
from interop.results import pictures
from interop.results.store import Store
from tests import runs
from tests.commands import interop, interop_json

STARS = np.pad(np.random.default_rng(1).random((116, 196)) < 0.05, 2)[..., None]
DRAWN = np.where(STARS, 255, np.array([20, 30, 60])).astype(np.uint8)
WITH_OBJECT = DRAWN.copy()
WITH_OBJECT[50:65, 90:106] = (200, 60, 40)  # 1% of the frame


def drawing(*frames, **fields):
    drawn = [pictures.for_run(number, each) for number, each in enumerate(frames)]
    return runs.scene(**{"pictures": drawn, "picture_spread_percent": 0, "code": "one", **fields})


def judged(old, new, **criteria):
    return compare([runs.run(old)], [runs.run(new)], criteria=Criteria(**criteria)).scenes[0]


def test_points_that_move_by_a_pixel_are_the_same_picture_and_missing_ones_are_not():
    assert judged(drawing(DRAWN), drawing(np.roll(DRAWN, (1, 1), (0, 1)))).picture == "same"
    assert judged(drawing(DRAWN), drawing(np.minimum(DRAWN, DRAWN.min((0, 1))))).picture == "different"


@pytest.mark.parametrize(("old", "new"), [(WITH_OBJECT, DRAWN), (DRAWN, WITH_OBJECT)])
def test_an_object_of_one_percent_in_a_later_frame_breaks_it(old, new):
    scene = judged(drawing(DRAWN, old), drawing(DRAWN, new))
    assert (scene.verdict, scene.picture, scene.picture_detail.frame) == ("broken", "different", 1)


def test_the_most_exact_tolerance_decides():
    old, new = drawing(DRAWN, name="wave:mesh=8"), drawing(WITH_OBJECT, name="wave:mesh=8")
    assert judged(old, new, picture_tolerances_percent={"": 0.1, "wave": 3}).picture == "same"
    assert judged(old, new, picture_tolerances_percent={"": 3, "wave:mesh=8": 0.1}).picture == "different"


def test_other_code_is_reported_and_fails_only_on_request():
    old, new = drawing(DRAWN), drawing(WITH_OBJECT, code="another")
    result = compare([runs.run(old)], [runs.run(new)])
    assert (result.verdict, result.scenes[0].picture) == ("pass", "different")
    assert "The picture changed in wave" in result.reason
    assert judged(old, new, on_changed_picture=OnChangedPicture.FAIL).verdict == "broken"
    assert judged(old, drawing(WITH_OBJECT), on_changed_picture=OnChangedPicture.REPORT).verdict == "pass"


def test_a_picture_that_never_repeated_is_unchecked_and_one_that_stopped_repeating_is_broken():
    scene = judged(drawing(DRAWN, picture_spread_percent=4), drawing(WITH_OBJECT))
    assert (scene.verdict, scene.picture, "does not repeat" in scene.remarks[0]) == (
        "pass",
        "unchecked",
        True,
    )
    assert judged(drawing(DRAWN), drawing(DRAWN, picture_spread_percent=4)).verdict == "broken"


def test_a_missing_or_damaged_picture_is_unchecked_and_said_to_be():
    damaged = drawing(WITH_OBJECT)
    damaged = replace(damaged, pictures=[replace(damaged.pictures[0], webp=b"no picture")])
    for old, why in ((runs.scene(), "holds none"), (damaged, "damaged")):
        scene = judged(old, drawing(DRAWN))
        assert (scene.picture, why in scene.remarks[0]) == ("unchecked", True)


@pytest.mark.slow
def test_a_baselines_small_picture_still_shows_an_object_and_forgives_noise():
    random = np.random.default_rng(2)
    grainy = random.integers(0, 120, (540, 960, 3), np.uint8)
    changed = grainy.copy()
    changed[100:172, 100:172] = 200
    old = drawing(grainy)
    old = replace(old, pictures=[pictures.for_baseline(old.pictures[0])])
    assert (len(old.pictures[0].webp) <= 2**15, old.pictures[0].reduction > 1) == (True, True)
    assert judged(old, drawing(grainy + random.integers(0, 3, grainy.shape, np.uint8))).picture == "same"
    assert judged(old, drawing(changed)).picture == "different"


def versions(*drawn):
    return [runs.run(drawing(each), label=f"1.{place}", hours=place) for place, each in enumerate(drawn)]


def test_a_history_is_broken_by_a_changed_picture_until_it_changes_back():
    assert history_report.conclusion(history.build(versions(DRAWN, WITH_OBJECT, WITH_OBJECT)))[0] == "broken"
    found = history.build(versions(DRAWN, WITH_OBJECT, DRAWN))
    assert [(each.label, each.after) for each in found.check_changes] == [
        ("1.1", "wrong-result"),
        ("1.2", "pass"),
    ]
    assert history_report.conclusion(found)[0] == "pass"


@pytest.mark.slow
def test_a_changed_picture_can_be_accepted_in_a_history(tmp_path):
    for run in versions(DRAWN, WITH_OBJECT):
        Store(tmp_path, print).add(run)
    assert interop("history", "--store", tmp_path).stdout.startswith(
        "broken: The picture of wave changed at 1.1"
    )
    assert interop("history", "--store", tmp_path, "--accept", "1.1", "--note", "A new logo").returncode == 0
    assert interop("history", "--store", tmp_path).stdout.startswith("pass")
    assert interop_json("history", "--store", tmp_path)["check_changes"][0]["note"] == "A new logo"
