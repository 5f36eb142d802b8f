"""Pages in headless Chromium, and the other formats through their parsers."""

import io
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from PIL import Image

from interop.analysis import history
from interop.analysis.comparison import compare
from interop.report import html, junit, markdown, verdict
from interop.results.store import Store
from tests import tools
from tests.runs import ON_GPU, run, scene

HOSTILE = '</script><img src=x onerror="document.title=1"> | **b** [l](http://x) `c` &amp; \x1b[31m'


def png(level):
    Image.fromarray(np.full((36, 64, 3), level, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def sides():
    stage_ms = {"acquire": 0.05, "draw": 0.95}
    slow = scene(450, HOSTILE, stage_ms | {"acquire": 1.27}, picture_png=png(90))
    after = run(slow, label=f"2 {HOSTILE}", hours=1, environment=replace(ON_GPU, cl_driver=HOSTILE))
    return run(scene(1000, HOSTILE, stage_ms, picture_png=png(10))), after


@pytest.fixture(scope="module")
def browser():
    tools.require("chromium", "chromedriver", modules=["selenium"])
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
    for flag in [*flags.split(), "disable-dev-shm-usage"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def show(browser, folder, page, width=1100, scheme="light"):
    (folder / "page.html").write_text(page)
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False},
    )
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    )
    browser.get((folder / "page.html").as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    return browser.find_element("tag name", "body").text


@pytest.mark.parametrize("command", ["compare", "history"])
def test_a_page_leads_with_the_verdict_and_keeps_text_as_text(browser, tmp_path, sides, command):
    before, after = sides
    page = html.of_history(history.build(sides))
    if command == "compare":
        page = html.of_comparison(
            "compare", compare([before], [after]), [before], after, Store(tmp_path, print)
        )
    text = show(browser, tmp_path, page)
    assert browser.title == f"interop {command}: regressed"
    assert "acquire went from 0.05 to 1.27 ms" in browser.find_element("tag name", "header").text
    assert HOSTILE[:45] in text
    assert [each.get_attribute("alt") for each in browser.find_elements("tag name", "img")] == [
        "Before",
        "After",
        "Difference, ×4",
    ]
    from selenium.webdriver import ActionChains

    ActionChains(browser).move_to_element(browser.find_element("css selector", "[data-tip^='2 ']")).perform()
    assert "450.00 FPS" in browser.find_element("id", "tip").text


def test_a_page_fits_a_phone_and_follows_its_theme(browser, tmp_path, sides):
    page, brightness = (
        html.of_comparison(
            "compare", compare([sides[0]], [sides[1]]), sides[:1], sides[1], Store(tmp_path, print)
        ),
        [],
    )
    for scheme in ("light", "dark"):
        show(browser, tmp_path, page, 360, scheme)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
        brightness.append(
            np.asarray(Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("L")).mean()
        )
    assert brightness[0] > 200 > 70 > brightness[1]


def test_two_hundred_runs_make_a_small_page():
    random = np.random.default_rng(0)
    Image.fromarray(random.integers(256, size=(72, 128, 3), dtype=np.uint8)).save(
        noise := io.BytesIO(), "PNG"
    )

    def scenes(place):
        fps = (1000, 500)[place // 20 % 2] * random.lognormal(0, 0.01, 200)
        return (scene(fps.tolist(), name, {"draw": 1}, picture_png=noise.getvalue()) for name in "abcde")

    made = [run(*scenes(place), label=f"{place}.0", hours=place) for place in range(200)]
    page = html.of_history(history.build(made))
    assert "Frame time" in page
    assert len(page.encode()) < 3e6


def test_markdown_junit_and_the_terminal_keep_text_as_text(tmp_path, sides):
    comparison = compare([sides[0]], [sides[1]])
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.document(comparison))
    inline = [child for token in tokens for child in token.children or ()]
    assert {each.type for each in inline} == {"text"}
    assert any(each.content.replace("\u2060", "") == HOSTILE.replace("\x1b", " ") for each in inline)
    junit.write(tmp_path / "a.xml", HOSTILE, verdict.as_tests(comparison, sides[1], False))
    assert ElementTree.parse(tmp_path / "a.xml").find(".//testcase").get("name") == HOSTILE.replace(
        "\x1b", "?"
    )
    assert "\x1b" not in "\n".join(verdict.comparison_lines(comparison))
