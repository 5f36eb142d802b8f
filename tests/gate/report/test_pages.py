"""Pages in headless Chromium: of made-up runs, and of one that 1.0.0 stored."""

import base64
import itertools
import re

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate.analysis import trends
from interop.gate.analysis.comparison import compare
from interop.gate.analysis.criteria import Criteria, MetricName
from interop.gate.report import html
from interop.gate.results import baseline, pictures
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Workload
from interop.gate.results.store import Store, read_run
from tests.cli.in_process import interop
from tests.commands import ROOT
from tests.gate.analysis.test_pictures import DRAWN, WITH_OBJECT, drawing, versions
from tests.gate.analysis.test_trends import RAMP, readings
from tests.gate.report import pages
from tests.gate.report.pages import HOSTILE, PHONE, comparison_page, history_page_of
from tests.runs import ON_GPU, run, scene

pytestmark = pytest.mark.slow

SIZE = (480, 270)
EXTENSIONS = [f"GL_ARB_shader_texture_image_samples_with_a_long_name_{number}" for number in range(36)]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with pages.chromium() as driver:
        yield pages.Browser(driver, tmp_path_factory.mktemp("pages"))


@pytest.fixture(scope="module")
def wrong_picture(tmp_path_factory):
    """Return the page that `compare` writes of a driver that lost its textures, and the two runs."""
    folder = tmp_path_factory.mktemp("no-textures")
    textured = np.tile(
        np.uint8([[[200, 90, 40], [40, 120, 200]]]).repeat(8, axis=1), (SIZE[1], SIZE[0] // 16, 1)
    )
    good, bad = run(drawing(textured), label="good"), run(drawing(np.full_like(textured, 10)), label="bad")
    for stored in (good, bad):
        Store(folder, print).add(stored)
    assert interop("compare", "good", "bad", "--store", folder, "--html", folder / "a.html").returncode == 1
    return (folder / "a.html").read_text("utf-8"), good, bad


@pytest.fixture
def slower(tmp_path):
    """A page with every part but the pictures."""

    def measured(fps, acquire_ms, memory_mib):
        sample = {"start_ms": 200, "cold_build_ms": 900, "memory_bytes": memory_mib * 2**20}
        return scene(
            fps, "nbody:bodies=4096,solver=direct,renderer=splat", {"acquire": acquire_ms}, sample=sample
        )

    library = "/usr/lib/x86_64-linux-gnu/dri/libnvidia-glvkspirv.so.580.178.04"
    before = run(measured(1000, 0.05, 100), environment=replace(ON_GPU, gl_extensions=EXTENSIONS))
    after = run(measured(450, 1.27, 300), hours=1, environment=replace(ON_GPU, libraries=[library]))
    comparison = compare([before], [after], criteria=Criteria({MetricName.MEMORY: 25}))
    return html.of_comparison("compare", comparison, [before], after, Store(tmp_path, print))


def soak_page(outcome=Verdict.PASS, **case):
    made = readings(**case)
    return html.of_soak(outcome, "nbody ran.", "A driver", trends.examine(made), made)


def history_page():
    labels = [f"PoCL 3.1+debian, Mesa 24.{index}.0-rc{index} llvmpipe" for index in range(12)]
    made = [run(scene(1000 if at < 6 else 500), label=label, hours=at) for at, label in enumerate(labels)]
    return history_page_of(made)


def drawn(measured_run):
    return pictures.pixels(measured_run.scenes[0].pictures[0]).astype(int)


def wipe_percent(browser, before, after):
    """Where the screen goes from one picture to the other, from a row that no label or handle covers."""
    row = SIZE[1] - 20
    seen = browser.pixels(browser.one(".wipe"))[row]
    is_before, is_after = (np.abs(seen - side[row]).max(axis=1) <= 1 for side in (before, after))
    assert (is_before | is_after).mean() > 0.97
    assert is_before[: is_before.sum()].mean() > 0.95
    return 100 * is_before.mean()


def test_a_wrong_picture_leads_at_full_size_with_its_difference(browser, wrong_picture):
    browser.show(wrong_picture[0])
    assert browser.texts("h3")[0].lower() == "picture"
    assert browser.one(".pictures p").text.startswith("The difference matters. It draws another picture")
    sizes = browser.script("return [...document.images].map((image) => [image.naturalWidth, image.width])")
    assert sizes == [[SIZE[0], SIZE[0]]] * 3
    assert browser.pixels(browser.one(".difference img")).mean() > 150


@pytest.mark.parametrize("kind", ["mouse", "touch"])
def test_the_wipe_follows_a_pointer(browser, wrong_picture, kind):
    page, *runs = wrong_picture
    browser.show(page)
    assert wipe_percent(browser, *map(drawn, runs)) == pytest.approx(50, abs=2)
    browser.drag(kind, browser.one(".wipe"), 0.5, 0.6, 0.8)
    assert wipe_percent(browser, *map(drawn, runs)) == pytest.approx(80, abs=2)


@pytest.mark.parametrize("start_share", [0.2, 0.5])
def test_a_swipe_that_scrolls_leaves_the_wipe_where_it_is(browser, wrong_picture, start_share):
    browser.show(wrong_picture[0], PHONE)
    browser.swipe(browser.one(".wipe"), start_share, across=25, down=150)
    assert browser.one(".wipe input").get_property("value") == "50"


def test_a_history_leads_with_the_picture_that_changed(browser):
    browser.show(history_page_of(versions(DRAWN, DRAWN, WITH_OBJECT, WITH_OBJECT)))
    assert browser.texts(".lead") == ["The picture of wave changed at 1.2."]
    assert browser.texts("h2")[0].startswith("wave: 1.1 → 1.2")
    shown = [image.get_attribute("src").partition(",")[2] for image in browser.all(".wipe img")]
    assert [*map(base64.b64decode, shown)] == [
        pictures.for_run(0, side).webp for side in (DRAWN, WITH_OBJECT)
    ]


def test_a_programs_picture_is_captioned_with_its_own_size(tmp_path):
    before, after = (run(drawing(DRAWN, workload=Workload("glxgears"))) for _ in "ab")
    assert "Frame 0, at 200×120." in comparison_page(before, after, tmp_path)


def test_stage_times_say_how_they_stand_to_the_frames(slower):
    assert "These times were taken apart from the FPS" in slower
    assert "add up to 0.05 and 1.27 ms. The frames that gave the FPS took 1.00 and 2.22 ms." in slower


def test_the_wipe_follows_the_keyboard(browser, wrong_picture):
    page, *runs = wrong_picture
    browser.show(page)
    browser.tab_to(browser.one(".wipe input"))
    browser.press(*["LEFT"] * 10)
    assert wipe_percent(browser, *map(drawn, runs)) == pytest.approx(30, abs=2)
    assert browser.one(".wipe input").get_attribute("aria-valuetext") == "30% before, 70% after"


def test_a_phone_can_show_every_pixel(browser, wrong_picture):
    browser.show(wrong_picture[0], PHONE)
    assert browser.one(".wipe").size["width"] < PHONE
    browser.one(".actual").click()
    assert browser.one(".wipe").size["width"] == SIZE[0]
    assert browser.script("return document.documentElement.scrollWidth") <= PHONE


def test_equal_pictures_are_shown_once(wrong_picture, tmp_path):
    _, good, _ = wrong_picture
    page = comparison_page(good, replace(good, id="1"), tmp_path)
    assert "Both drew the same picture." in page
    assert page.count("<img") == 1


def test_a_small_difference_is_said_not_to_matter_and_a_blank_picture_to_matter(wrong_picture, tmp_path):
    _, good, _ = wrong_picture
    pixels = drawn(good).astype(np.uint8)
    pixels[100:108, 100:108] = 255
    speck = replace(good.scenes[0], pictures=[pictures.for_run(0, pixels)])
    page = comparison_page(good, replace(good, id="1", scenes=[speck]), tmp_path)
    assert "The difference does not matter." in page
    blank = replace(speck, pictures=[pictures.for_run(0, 0 * pixels)], notices=[Notice.BLANK])
    page = comparison_page(good, replace(good, id="1", scenes=[blank]), tmp_path)
    assert "The difference matters.</b> The later picture is blank." in page


def test_a_baselines_picture_is_shown_in_full_while_the_store_has_its_run(tmp_path):
    random = np.random.default_rng(0)
    first, second = (
        pictures.for_run(0, random.integers(256, size=(360, 640, 3), dtype=np.uint8)) for _ in "ab"
    )
    accepted, after = run(scene(pictures=[first])), run(scene(pictures=[second]), hours=1)
    baseline.accept(tmp_path / "baseline.json", accepted)
    (thin,) = baseline.read(tmp_path / "baseline.json")
    assert "A baseline keeps it at 1/2 of that size" in comparison_page(thin, after, tmp_path / "runs")
    Store(tmp_path / "runs", print).add(accepted)
    page = comparison_page(thin, after, tmp_path / "runs")
    assert base64.b64encode(first.webp).decode() in page
    assert "Frame time (ms) by percentile" in page


def test_a_damaged_picture_costs_a_warning_and_not_the_page(wrong_picture, tmp_path):
    _, good, bad = wrong_picture
    cut = [replace(picture, webp=picture.webp[:40]) for picture in bad.scenes[0].pictures]
    warnings = []
    page = comparison_page(
        good, replace(bad, scenes=[replace(bad.scenes[0], pictures=cut)]), tmp_path, warnings.append
    )
    (warning,) = warnings
    assert bad.id in warning
    assert "<img" not in page


def test_a_run_of_the_first_release_shows_its_thumbnail(browser, tmp_path):
    old = read_run(ROOT / "tests/surface/stored/v1/run.json")
    new = replace(
        old, id="1", scenes=[replace(measured, picture_png=pages.png(90)) for measured in old.scenes]
    )
    browser.show(comparison_page(old, new, tmp_path))
    assert "as a thumbnail" in browser.one(".pictures").text
    assert browser.one(".pictures p").text.startswith("Whether the difference matters is not known.")
    assert browser.one(".wipe").size["width"] >= 384


@pytest.mark.parametrize("command", ["compare", "history"])
def test_a_page_leads_with_the_verdict_and_keeps_text_as_text(browser, tmp_path, command):
    runs = pages.hostile_runs()
    browser.show(comparison_page(*runs, tmp_path) if command == "compare" else history_page_of(runs))
    assert browser.driver.title == f"interop {command}: regressed"
    assert "acquire went from 0.05 to 1.27 ms" in browser.one("header").text
    assert HOSTILE[:45] in browser.one("header").text
    assert HOSTILE[:45] in browser.one(".names").text
    assert all(image.get_attribute("src").startswith("data:image/webp") for image in browser.all("img"))
    assert len(browser.all("script")) == 1


def test_the_keyboard_steps_through_a_chart_and_opens_its_values(browser):
    browser.show(history_page())
    slider, plot, tip = (browser.one(f".chart {name}") for name in ("input", ".plot", ".tip"))
    assert not tip.is_displayed()
    browser.tab_to(slider)
    assert plot.value_of_css_property("outline-style") == "solid"
    browser.press(*["RIGHT"] * 6)
    spoken = slider.get_attribute("aria-valuetext")
    assert re.search(r"Mesa 24.6.0-rc6 llvmpipe, .*FPS: 500.0, .*Change: -50.0%", spoken)
    assert "FPS: 500.0" in tip.text
    browser.press("END")
    assert "Mesa 24.11.0" in tip.text
    browser.press("ESCAPE")
    assert not tip.is_displayed()
    browser.press("TAB", "ENTER")
    assert browser.texts(".values tbody td:nth-child(4)")[:12] == ["1,000"] * 6 + ["500.0"] * 6


@pytest.mark.parametrize("kind", ["mouse", "touch"])
def test_a_pointer_reads_a_chart_and_the_reading_stays_on_the_screen(browser, kind):
    browser.show(history_page(), PHONE)
    for share, version in ((0.03, 0), (0.45, 5), (0.55, 6), (0.97, 11)):
        browser.drag(kind, browser.one(".plot"), share)
        tip = browser.one(".tip")
        assert f"24.{version}.0" in tip.text
        assert 0 <= tip.rect["x"] <= PHONE - tip.rect["width"]
    assert tip.rect["y"] >= browser.boxes(".ticks text")[0][1]["bottom"]


def test_no_label_of_a_chart_covers_another_on_a_phone(browser):
    levels = [1000] * 30 + [800] * 4 + [600] * 4 + [450] * 4 + [330] * 6 + [290]
    made = [run(scene(fps), label=f"build-2026.{at}-nightly", hours=at) for at, fps in enumerate(levels)]
    browser.show(history_page_of(made), PHONE)
    browser.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    labels = browser.boxes(".plot text")
    assert len(browser.all(".mark")) >= 4
    assert browser.one(".mark.unconfirmed text").get_attribute("data-text").endswith("% unconfirmed")
    assert all(box["left"] >= 0 and box["right"] <= PHONE for _, box in labels)
    for (text, box), (other_text, other) in itertools.combinations(labels, 2):
        is_apart = box["right"] <= other["left"] or other["right"] <= box["left"]
        assert is_apart or abs(box["top"] - other["top"]) >= 12, (text, other_text)


def test_a_screen_reader_gets_every_chart_as_a_named_slider_and_a_table(browser, slower):
    for page in (slower, soak_page(), history_page()):
        browser.show(page, PHONE)
        browser.script("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        titles = browser.texts(".chart figcaption b")
        assert titles
        assert browser.heard("slider") == titles
        assert len(browser.heard("table")) == len(browser.all("table")) >= len(titles)


def test_a_phone_breaks_no_word_and_has_the_change_in_sight(browser, slower, wrong_picture):
    for page in (wrong_picture[0], soak_page(), history_page(), slower):
        browser.show(page, PHONE)
        browser.script("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        assert browser.script("return document.documentElement.scrollWidth") <= PHONE
        assert browser.broken_words() == []
    change = browser.one(".change")
    assert change.text == "-55.0%"
    assert change.rect["x"] + change.rect["width"] <= PHONE


def test_a_page_follows_the_theme(browser, slower):
    brightness = []
    for scheme in ("light", "dark"):
        browser.show(slower, scheme=scheme)
        brightness.append(browser.pixels(browser.one("header")).mean())
    assert brightness[0] > 200 > 70 > brightness[1]


def test_the_metrics_come_with_their_intervals_and_limits(browser, slower):
    browser.show(slower)
    rows = [" ".join(text.split()) for text in browser.texts("#scene-1 .changes tbody tr")]
    assert [row[:10] for row in rows] == ["1% low 998", "First fram", "Cold build", "Peak memor"]
    assert re.fullmatch(r"Peak memory ▼ regressed 100.0 MiB 300.0 MiB \+200.0% \S+% to \S+% \+25%", rows[-1])
    assert rows[1].endswith("none")
    limit, dot = (
        browser.one(f"#scene-1 tbody tr:last-child .interval {name}").rect for name in ("rect", "circle")
    )
    assert limit["x"] < dot["x"] < limit["x"] + limit["width"]


def test_a_cut_list_opens(browser, slower):
    browser.show(slower)
    assert len(set(EXTENSIONS) & set(browser.one(".differences").text.split())) == 3
    more = browser.one(".differences summary")
    assert more.text == "and 33 more"
    more.click()
    assert set(EXTENSIONS) <= set(browser.one(".differences").text.split())


def test_a_scene_that_passed_opens_from_its_link(browser, tmp_path):
    before, after = run(scene(1000, "a"), scene(1000, "b")), run(scene(1000, "a"), scene(400, "b"), hours=1)
    browser.show(comparison_page(before, after, tmp_path))
    assert browser.texts(".changes a") == ["b", "a"]
    assert not browser.one("#scene-2").get_property("open")
    browser.all(".changes a")[1].click()
    assert browser.one("#scene-2").get_property("open")


def test_a_soak_leads_with_what_matters(browser):
    browser.show(soak_page())
    assert browser.texts(".chart b")[0] == "process memory (MiB)"
    browser.show(soak_page(Verdict.REGRESSED, descriptors=50 * RAMP))
    assert re.match(r"file descriptors\W+leak", browser.one(".chart figcaption").text)
    browser.show(soak_page(Verdict.REGRESSED, compute=9 * RAMP))
    assert re.match(r"compute \(ms\)\W+slowdown", browser.one(".chart figcaption").text)


def test_two_hundred_runs_make_a_small_page():
    random = np.random.default_rng(0)
    noise = [
        pictures.for_run(0, random.integers(most, size=(72, 128, 3), dtype=np.uint8)) for most in (256, 200)
    ]

    def scenes(index):
        level = index // 20 % 2
        fps = (1000, 500)[level] * random.lognormal(0, 0.01, 200)
        return (
            scene(fps.tolist(), name, {"draw": 1}, pictures=[noise[level]], picture_spread_percent=0)
            for name in "abcde"
        )

    made = [run(*scenes(index), label=f"{index}.0", hours=index) for index in range(200)]
    page = history_page_of(made)
    assert "Frame time" in page
    assert "the worst 16 of 90 changes" in page
    assert len(page.encode()) < 3e6
