"""The verdict on pictures, on made-up ones. tests/gate/test_pictures.py has real drivers."""

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate.analysis import history
from interop.gate.analysis.comparison import compare
from interop.gate.analysis.criteria import Criteria, OnChangedPicture
from interop.gate.report import history as history_report
from interop.gate.results import pictures
from interop.gate.results.store import Store
from tests import runs
from tests.cli.in_process import interop, interop_json

STARS = np.pad(np.random.default_rng(1).random((116, 196)) < 0.05, 2)[..., None]
DRAWN = np.where(STARS, 255, np.array([20, 30, 60])).astype(np.uint8)
WITH_OBJECT = DRAWN.copy()
WITH_OBJECT[50:65, 90:106] = (200, 60, 40)  # 1% of the frame


def changed(picture, where, color):
    picture = picture.copy()
    picture[where] = color
    return picture


EMPTY = np.full((180, 320, 3), 30, np.uint8)
POINTS = tuple(np.random.default_rng(3).integers(5, (175, 315), (150, 2)).T)
WITH_POINTS = changed(EMPTY, POINTS, (255, 180, 50))
WITH_GRID = changed(EMPTY, np.s_[20::40], 55)
TEETH = changed(EMPTY, (np.s_[80:90], np.arange(320) % 12 < 6), (200, 40, 0))
TEXTURE = np.random.default_rng(4).integers(80, 256, (180, 320, 1)).astype(np.uint8) // np.uint8([1, 3, 3])


def drawing(*frames, **fields):
    drawn = [pictures.for_run(number, pixels) for number, pixels in enumerate(frames)]
    return runs.scene(**{"pictures": drawn, "picture_spread_percent": 0, "code": "one", **fields})


def judged(old, new, **criteria):
    return compare([runs.run(old)], [runs.run(new)], criteria=Criteria(**criteria)).scenes[0]


def moved(picture):
    return np.roll(picture, (1, 1), (0, 1))


@pytest.mark.parametrize("picture", [DRAWN, WITH_POINTS, WITH_GRID], ids=["stars", "points", "grid"])
def test_what_moves_by_a_pixel_or_is_multisampled_is_the_same_picture(picture):
    for other in (moved(picture), picture // 2 + moved(picture) // 2):
        assert judged(drawing(picture), drawing(other)).picture == "same"


FAULTS = {
    "missing points": (WITH_POINTS, EMPTY),
    "missing points, and the rest moved": (WITH_POINTS, moved(changed(WITH_POINTS, np.s_[:120], 30))),
    "recoloured points": (WITH_POINTS, WITH_POINTS[..., ::-1]),
    "dim points": (WITH_POINTS, changed(EMPTY, POINTS, (200, 140, 40))),
    "a faint grid": (WITH_GRID, EMPTY),
    "a line over a texture": (changed(TEXTURE, np.s_[90, 20:120], (50, 70, 110)), TEXTURE),
    "that line, and the rest moved": (changed(TEXTURE, np.s_[90, 20:120], (50, 70, 110)), moved(TEXTURE)),
    "a darker texture, which moved": (TEXTURE, moved(TEXTURE - TEXTURE // 12)),
    "teeth that turned": (TEETH, np.roll(TEETH, 5, axis=1)),
    "another size": (EMPTY, EMPTY[1:]),
}


@pytest.mark.parametrize(("good", "bad"), FAULTS.values(), ids=FAULTS)
def test_a_fault_with_little_area_or_contrast_is_seen(good, bad):
    assert judged(drawing(good), drawing(bad)).verdict == "broken"
    assert judged(drawing(bad), drawing(good)).verdict == "broken"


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


def test_other_code_under_another_driver_is_inconclusive_and_unknown_code_is_no_excuse():
    later = runs.run(drawing(WITH_OBJECT, code="another"), environment=replace(runs.ON_GPU, cl_driver="2.0"))
    assert compare([runs.run(drawing(DRAWN))], [later]).verdict == "inconclusive"
    assert judged(drawing(DRAWN, code=""), drawing(WITH_OBJECT)).verdict == "broken"


@pytest.mark.parametrize(
    ("old_spread", "later", "new_spread", "verdict", "picture"),
    [
        (4, WITH_OBJECT, 0, "pass", "unchecked"),
        (0.2, WITH_OBJECT, 1, "pass", "unchecked"),
        (0.4, EMPTY, 0.4, "broken", "different"),
        (0.4, EMPTY, 100, "inconclusive", "unchecked"),
        (0, DRAWN, 4, "broken", "different"),
        (None, WITH_OBJECT, 0, "inconclusive", "unchecked"),
        (None, DRAWN, None, "pass", "same"),
    ],
)
def test_a_picture_that_does_not_repeat_excuses_only_a_like_difference(
    old_spread, later, new_spread, verdict, picture
):
    old = drawing(DRAWN, picture_spread_percent=old_spread)
    scene = judged(old, drawing(later, picture_spread_percent=new_spread))
    assert (scene.verdict, scene.picture) == (verdict, picture)


def with_picture(**fields):
    return drawing(pictures=[replace(pictures.for_run(0, WITH_OBJECT), **fields)])


@pytest.mark.parametrize(
    ("lacking", "words"),
    [
        (with_picture(webp=b"no picture"), "damaged"),
        (with_picture(quality=7), "damaged"),
        (with_picture(frame=5), "different frames"),
        (drawing(), "Measure it again"),
    ],
)
def test_a_picture_that_ought_to_be_there_blocks_a_pass(lacking, words):
    for scene in (judged(lacking, drawing(DRAWN)), judged(drawing(DRAWN), lacking)):
        assert (scene.verdict, scene.picture, words in scene.reason) == ("inconclusive", "unchecked", True)
    found = history.build([runs.run(drawing(DRAWN)), runs.run(lacking, label="1.1", hours=1)])
    verdict, reason, _ = history_report.conclusion(found)
    assert (verdict, words in reason) == ("inconclusive", True)


def test_a_run_that_never_had_pictures_is_judged_by_speed():
    scene = judged(runs.scene(), drawing(DRAWN))
    assert (scene.verdict, scene.picture, "holds none" in scene.remarks[0]) == ("pass", "unchecked", True)


def test_a_baseline_keeps_the_thin_lines_of_a_large_picture():
    large = np.zeros((1080, 1920, 3), np.uint8)
    large[:360, :640] = np.tile(TEXTURE, (2, 2, 1))
    kept = pictures.for_baseline(pictures.for_run(0, large))
    assert (kept.reduction, 2**15 < len(kept.webp) < 2**17) == (1, True)


@pytest.mark.slow
def test_a_baselines_small_picture_still_shows_an_object_and_forgives_noise():
    random = np.random.default_rng(2)
    grainy = random.integers(0, 120, (540, 960, 3), np.uint8)
    old = drawing(grainy)
    old = replace(old, pictures=[pictures.for_baseline(old.pictures[0])])
    assert (len(old.pictures[0].webp) <= 2**15, old.pictures[0].reduction > 1) == (True, True)
    assert judged(old, drawing(grainy + random.integers(0, 3, grainy.shape, np.uint8))).picture == "same"
    assert judged(old, drawing(changed(grainy, np.s_[100:172, 100:172], 200))).picture == "different"


def versions(*drawn):
    return [runs.run(drawing(pixels), label=f"1.{index}", hours=index) for index, pixels in enumerate(drawn)]


def test_a_history_is_broken_by_a_changed_picture_until_it_changes_back():
    assert history_report.conclusion(history.build(versions(DRAWN, WITH_OBJECT, WITH_OBJECT)))[0] == "broken"
    found = history.build(versions(DRAWN, WITH_OBJECT, DRAWN))
    assert [(change.label, change.after) for change in found.check_changes] == [
        ("1.1", "wrong-result"),
        ("1.2", "pass"),
    ]
    assert history_report.conclusion(found)[0] == "pass"


def test_a_changed_picture_can_be_accepted_in_a_history(tmp_path):
    for run in versions(DRAWN, WITH_OBJECT):
        Store(tmp_path, print).add(run)
    assert interop("history", "--store", tmp_path).stdout.startswith(
        "broken: The picture of wave changed at 1.1"
    )
    assert interop("history", "--store", tmp_path, "--accept", "1.1", "--note", "A new logo").returncode == 0
    assert interop_json("history", "--store", tmp_path)["check_changes"][0]["note"] == "A new logo"
