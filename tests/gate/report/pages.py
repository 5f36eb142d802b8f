"""Making pages, and driving them in headless Chromium."""

import io
import os
import shutil

import numpy as np
from msgspec.structs import replace
from PIL import Image

from interop.gate.analysis import history
from interop.gate.analysis.comparison import compare
from interop.gate.report import html
from interop.gate.results.store import Store
from tests import tools
from tests.runs import ON_GPU, run, scene

HOSTILE = '</script><img src=x onerror="document.title=1"> | **b** [l](http://x) `c` &amp; \x1b[31m'
PHONE = 390


def png(level):
    Image.fromarray(np.full((36, 64, 3), level, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def hostile_runs():
    stage_ms = {"acquire": 0.05, "draw": 0.95}
    slow = scene(450, HOSTILE, stage_ms | {"acquire": 1.27}, picture_png=png(90))
    environment = replace(ON_GPU, cl_driver=HOSTILE, gl_extensions=[HOSTILE])
    after = run(slow, label=f"2 {HOSTILE}", hours=1, environment=environment)
    return run(scene(1000, HOSTILE, stage_ms, picture_png=png(10))), after


def comparison_page(before, after, folder, warn=print):
    return html.of_comparison("compare", compare([before], [after]), [before], after, Store(folder, warn))


def history_page_of(runs):
    return html.of_history(history.build(runs), print)


def chromium():
    tools.require("chromium", "chromedriver", modules=["selenium"])
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
    for flag in [*flags.split(), "disable-dev-shm-usage"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Browser:
    def __init__(self, driver, folder):
        self.driver, self._file = driver, folder / "page.html"

    def show(self, page, width=1200, scheme="light"):
        """It must load with no error and no request."""
        self._file.write_text(page, "utf-8")
        screen = {"width": width, "height": 844, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        theme = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [theme]})
        self.driver.get(self._file.as_uri())
        assert self.driver.get_log("browser") == []
        assert self.script("return performance.getEntriesByType('resource').length") == 0

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        source = "return [...document.querySelectorAll(arguments[0])].map((element) => element.innerText)"
        return self.script(source, selector)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def press(self, *names):
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, name) for name in names)).perform()

    def tab_to(self, element):
        for _ in range(40):
            self.press("TAB")
            if self.driver.switch_to.active_element == element:
                return
        raise AssertionError("Tab never reaches it")

    def drag(self, kind, element, *shares):
        """With a mouse or by touch, through these shares of the element's width."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder
        from selenium.webdriver.common.actions.pointer_input import PointerInput

        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        builder = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        first, *rest = (round((share - 0.5) * element.size["width"]) for share in shares)
        builder.pointer_action.move_to(element, first, 0).pointer_down()
        for x in rest:
            builder.pointer_action.move_to(element, x, 0)
        builder.pointer_action.pointer_up()
        builder.perform()

    def swipe(self, element, start_share, across, down):
        """Move a finger as on a phone, where the browser may take the gesture for scrolling."""
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        box = self.script("return arguments[0].getBoundingClientRect()", element)
        x, y = box["x"] + start_share * box["width"], box["y"] + box["height"] / 2
        path = [[{"x": x + across * share, "y": y + down * share}] for share in (0, 0.05, 0.1, 0.5, 1)]
        for kind, points in zip(["touchStart", *["touchMove"] * 4, "touchEnd"], [*path, []], strict=True):
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def boxes(self, selector):
        """Return the text and the rectangle of each element that can be seen."""
        return self.script(
            """return [...document.querySelectorAll(arguments[0])]
                .filter((element) => element.checkVisibility({visibilityProperty: true}))
                .map((element) => [element.textContent, element.getBoundingClientRect()])""",
            selector,
        )

    def pixels(self, element):
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        return np.asarray(Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB"), int)

    def heard(self, role):
        """The name of everything with this role, as a screen reader gets it."""
        nodes = self.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        return [
            node["name"]["value"] for node in nodes if not node["ignored"] and node["role"]["value"] == role
        ]

    def broken_words(self):
        """Runs of letters and digits that lie on two lines."""
        return self.script("""
            const broken = [], range = document.createRange();
            const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
            while (walker.nextNode()) {
              for (const word of walker.currentNode.data.matchAll(/[A-Za-z0-9]+/g)) {
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
              }
            }
            return broken;
        """)
