"""The page of `run --serve`, in a real browser. The tests share one browser and one run."""

import contextlib
import json
import shutil

import pytest

from tests import commands, tools, videos
from tests.commands import until
from tests.demo.app.event_scene import MARKUP
from tests.demo.app.test_serve import SCENE, Demo
from tests.gate.report.pages import PHONE, Browser, chromium

tools.require(modules=["selenium"])
from selenium.webdriver import ActionChains, Keys  # noqa: E402

pytestmark = pytest.mark.slow
NAME = "<b>a #é.py"


@contextlib.contextmanager
def serving(folder, *options):
    shutil.copy(SCENE, folder / NAME)
    with commands.start(
        "run", NAME, "--serve", "--size", "320x180", "--quiet", *options, cwd=folder
    ) as process:
        try:
            yield Demo(process, folder)
        finally:
            process.kill()


class Page(Browser):
    def open(self, demo, width=1000):
        screen = {"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": width == PHONE}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": width == PHONE})
        self.driver.get(demo.url)
        until(lambda: self.all("[name=blue]"))
        self.canvas = self.one("canvas")

    def says(self, selector, words):
        until(lambda: words in " ".join(self.texts(selector)))

    def click(self, name):
        until(lambda: self.all(f"[name={name}]"))[0].click()

    @property
    def color(self):
        source = """const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(arguments[0], 0, 0);
            return copy.getImageData(0, 0, 1, 1).data"""
        return self.script(source, self.canvas)

    def value(self, name):
        return self.one(f"[name={name}]").get_attribute("aria-valuetext")

    def mouse(self, kind, x, y):
        event = {"type": f"mouse{kind}", "x": x, "y": y, "button": "left", "clickCount": 1}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def touch(self, kind, *points):
        points = [{"x": x, "y": y} for x, y in points]
        self.driver.execute_cdp_cmd(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
        )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("page")) as demo:
        yield demo


@pytest.fixture(scope="module")
def page(demo):
    with chromium() as driver:
        yield Page(driver, demo.folder)


@contextlib.contextmanager
def stalled(demo):
    (demo.folder / "wait").touch()
    until((demo.folder / "waiting").exists)
    try:
        yield
    finally:
        (demo.folder / "wait").unlink()


def heard(demo, kind, **fields):
    wanted = {"kind": kind, **fields}.items()
    return until(lambda: [event for event in demo.events if wanted <= event.items()])[-1]


def test_the_mouse_and_the_keys_steer_even_after_a_click_elsewhere(demo, page):
    page.open(demo)
    until(lambda: page.color[2] > 0 and page.color[0] < 5)
    ActionChains(page.driver).key_down(Keys.SHIFT).context_click(page.canvas).key_up(Keys.SHIFT).perform()
    press = heard(demo, "press", button="right", modifiers=["shift"])
    assert (press["x"], press["y"]) == pytest.approx((0, 0), abs=0.02)
    eye, way = press["ray"]
    assert sum(a * b for a, b in zip(eye, way, strict=True)) == pytest.approx(-3.42, abs=0.01)

    page.one(".title").click()
    ActionChains(page.driver).send_keys("x").perform()
    until(lambda: page.color[0] > 250)
    heard(demo, "key_release", key="x")
    page.click("step")
    page.says("nav", "Resume")
    page.press("SPACE")  # which would press Step again, if that had kept the focus
    page.says("nav", "Pause")
    ActionChains(page.driver).send_keys("o").perform()
    assert not page.one("aside").is_displayed()


def test_on_a_phone_all_is_large_enough_and_fingers_work(demo, page):
    page.open(demo, PHONE)
    for _, box in page.boxes("nav button, label, summary"):
        assert min(box["width"], box["height"]) >= 44
        assert 0 <= box["left"] < box["right"] <= PHONE
    blue, before = page.one("[name=blue]"), page.value("blue")
    page.swipe(blue, 0.9, 0, -80)  # a scroll, which must not move the slider that it begins on
    assert page.value("blue") == before
    page.swipe(blue, 0.5, -PHONE / 2, 0)
    until(lambda: page.color[2] < 5)

    page.swipe(page.canvas, 0.5, 60, 0)
    assert heard(demo, "drag", button="left")["dx"] > 0
    heard(demo, "release", button="left")
    page.touch("Start", (180, 200), (220, 200))
    page.touch("Move", (140, 150), (260, 150))
    page.touch("End")
    assert heard(demo, "scroll")["dy"] > 0
    assert heard(demo, "drag", button="right")["dy"] > 0


def test_a_held_slider_is_its_holders_and_a_slow_frame_loses_none_of_the_drag(demo, page):
    page.open(demo)
    box = page.one("[name=blue]").rect
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse("Pressed", x, y)
    until(lambda: abs(page.color[2] - 128) < 5)
    held = page.value("blue")
    with demo.watch() as other:
        for name, value in [("blue", 0), ("count", 5)]:
            other.send(json.dumps({"type": "set", "name": name, "value": value, "serial": 1}))
        until(lambda: page.value("count") == "5")
    assert page.value("blue") == held

    with stalled(demo):
        page.mouse("Moved", x + 50, y)
        page.mouse("Released", x + 140, y + 90)
        page.script("const now = performance.now.bind(performance); performance.now = () => now() * 50")
        page.says(".notice", "No picture has come for")
    until(lambda: page.color[2] > 250)
    assert page.value("blue") == "1"


def test_a_refusal_moves_no_row_and_the_scenes_words_stay_text(demo, page):
    page.open(demo)
    for section in ("restarting", "readings"):
        page.one(f".{section} summary").click()
    page.says(".readings dd", MARKUP)
    rows, before = page.boxes("label"), page.value("count")
    page.one("[name=count]").send_keys(Keys.END)
    page.says(".failure", f"Too many for {MARKUP}.")
    until(lambda: page.value("count") == before)
    assert page.boxes("label") == rows
    assert (page.texts("option")[1], page.texts(".title")[0].count(NAME)) == (MARKUP, 1)

    script = demo.folder / NAME
    script.write_text(f"{SCENE.read_text()}raise ValueError(MARKUP)\n")
    page.says(".error", f"{NAME}:{len(script.read_text().splitlines())}: ValueError: {MARKUP}")
    assert page.all("img, b") == []
    shutil.copy(SCENE, script)
    page.says(".messages", f"Reloaded {NAME}")
    assert not page.one(".error").is_displayed()
    assert page.driver.get_log("browser") == []


def test_stills_and_videos_are_offered_or_their_failure_is_told(demo, page, tmp_path):
    page.open(demo)
    page.driver.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    (folder := demo.folder / "captures").touch()
    page.click("still")  # though the scene takes the key S
    page.says(".failure", "Cannot make the folder")
    folder.unlink()
    page.click("still")
    until(lambda: page.all(".messages a"))[0].click()
    page.click("record")
    until(lambda: len(list(folder.iterdir())) > 1)
    page.click("stop")
    page.says(".files", ".mp4")
    page.open(demo)
    page.one(".files a").click()
    for suffix in ("png", "mp4"):
        (fetched,) = until(lambda suffix=suffix: list(tmp_path.glob(f"*.{suffix}")))
        (saved,) = folder.glob(f"*.{suffix}")
        until(lambda fetched=fetched, saved=saved: fetched.read_bytes() == saved.read_bytes())
    assert videos.frames(fetched).shape[1:3] == (180, 320)


def test_on_a_phone_messages_do_not_hide_the_notice(demo, page):
    page.open(demo, PHONE)
    for key in "ck":
        ActionChains(page.driver).send_keys(key).perform()
    page.says(".messages", "Added a keyframe")
    with stalled(demo):
        page.script("const now = performance.now.bind(performance); performance.now = () => now() * 50")
        page.says(".notice", "No picture has come for")
        (_, notice), (_, messages) = page.boxes(".notice, .messages")
    assert 0 <= notice["top"] < notice["bottom"] <= messages["top"]


def test_it_tells_of_the_start_a_failure_and_a_new_run(page, tmp_path):
    (tmp_path / "wait").touch()
    with serving(tmp_path, "--frames", 10**6) as first:
        page.driver.get(first.url)
        page.says(".notice", "Starting the scene")
        (tmp_path / "events.jsonl").mkdir()
        (tmp_path / "wait").unlink()
        until(lambda: page.all("[name=blue]"))
        page.press("SPACE")
        page.says(".notice", "The demo has ended. A new run prints a new address.")
        page.says(".error", "IsADirectoryError")
        assert first.process.wait() == 2
    from interop.demo.app.surfaces.server import Server

    with contextlib.closing(Server("127.0.0.1", int(first.url.split(":")[2].split("/")[0]))):
        page.says(".notice", "from an earlier run")
    page.driver.get("about:blank")
    page.driver.get_log("browser")  # of the requests that failed
