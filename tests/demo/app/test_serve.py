"""`run --serve`, to sockets of the tests' own. test_page.py has a real browser."""

import contextlib
import json
import re
import socket
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import Console
from interop.demo.app.status import Messages, Status
from interop.demo.app.viewer import Viewer
from interop.demo.scenes.catalog import choose
from tests import commands, tools
from tests.cli.in_process import interop
from tests.commands import assert_refused, until

tools.require(modules=["websockets"])
from websockets import ConnectionClosed, InvalidStatus, ServerProtocol  # noqa: E402
from websockets.sync.client import connect  # noqa: E402

from interop.demo.app.surfaces.server import Server  # noqa: E402

SCENE = Path(__file__).with_name("event_scene.py")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Demo:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.instructions = process.stderr.readline() + process.stderr.readline()
        self.url = re.search(r"http://127\.0\.0\.1:\d+/\?token=\S{32}", self.instructions)[0]

    def watch(self, url=None, **options):
        return connect((url or self.url).replace("http", "ws"), proxy=None, **options)

    @property
    def events(self):
        path = self.folder / "events.jsonl"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


@pytest.fixture
def demo(tmp_path):
    arguments = "run", SCENE, "--serve", "--size", "320x180", "--quiet"
    with commands.start(*arguments, cwd=tmp_path) as process:
        yield Demo(process, tmp_path)
        process.kill()


def picture(viewer):
    return next(message for message in viewer if isinstance(message, bytes))


@pytest.mark.slow
def test_only_the_token_and_its_own_page_get_in(demo):
    assert re.search(r"ssh -L (\d+):127\.0\.0\.1:\1 ", demo.instructions)
    assert b"<canvas" in DIRECT.open(demo.url).read()
    bare = demo.url.partition("?")[0]
    for url in (bare, f"{bare}?token=%ff", demo.url[:-1]):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            DIRECT.open(url)
        with pytest.raises(InvalidStatus, match="403"), demo.watch(url):
            pass
    with pytest.raises(urllib.error.HTTPError, match="404"):
        DIRECT.open(demo.url.replace("/?", "/events.jsonl?"))
    with pytest.raises(InvalidStatus, match="403"), demo.watch(origin="http://127.0.0.1:1"):
        pass
    for message in (
        '{"type": "key", "key": "../a", "down": true}',
        '{"type": "move", "x": 1e9, "y": 0}',
        " " * 999,
    ):
        with demo.watch() as viewer, pytest.raises(ConnectionClosed):
            viewer.send(message)
            list(viewer)
    with demo.watch(origin=bare.rstrip("/")) as viewer:
        assert picture(viewer).startswith(b"\xff\xd8")
        viewer.send(json.dumps({"type": "key", "key": "q", "down": True}))
        assert demo.process.communicate()[1] == ""
    assert demo.process.returncode == 0


def test_a_stalled_viewer_holds_up_nobody_and_with_none_it_rests(bridge, monkeypatch):
    options, stop = RunOptions(choose(str(SCENE)), serve=True, uncapped=True), threading.Event()
    with (
        contextlib.closing(Server("127.0.0.1", 0)) as server,
        FrameLoop(bridge, options.choice, (32, 18), 30, server.surface, options.demo) as loop,
        (viewer := Viewer(options, loop, stop, Console(print, print, print))).opened(),
    ):
        surface, url = server.surface, "ws" + re.search(r"://\S+", server.instructions)[0]

        def send_a_frame():
            assert viewer.next_frame()
            surface._encoding.result()

        with connect(url, proxy=None) as stalled, connect(url, proxy=None) as quick:
            until(lambda: len(surface.links) == 2)
            for _ in range(6):
                until(lambda: any(link.has_room for link in surface.links))
                send_a_frame()
                picture(quick)
                quick.send('{"type": "shown"}')
            for link in surface.links:
                link.send("the end")
            assert sum(isinstance(message, bytes) for message in iter(stalled.recv, "the end")) == 2

        until(lambda: not surface.links)
        waits = []

        def wait_three_times(seconds):
            waits.append(seconds)
            if len(waits) == 3:
                stop.set()
            return []

        with monkeypatch.context() as patch:
            patch.setattr(surface, "poll", wait_three_times)
            patch.setattr("interop.demo.app.viewer._IDLE_SECONDS", 0)
            assert (viewer.next_frame(), len(waits), loop.number) == (False, 3, 6)

        stop.clear()
        with connect(url, proxy=None) as later:
            send_a_frame()
            assert (picture(later)[:2], loop.number) == (b"\xff\xd8", 7)


def test_a_port_that_is_taken_is_refused_at_once():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = interop("run", "nbody", "--serve", "--port", taken.getsockname()[1])
    assert_refused(done, 2, "in use", "--port")
    assert "OpenCL" not in done.stderr


@pytest.fixture
def server():
    with contextlib.closing(Server("127.0.0.1", 0)) as server:
        server.url = re.search(r"http\S+", server.instructions)[0]
        yield server


def test_the_limit_on_viewers_holds_under_a_burst(server, monkeypatch):
    monkeypatch.setattr("interop.demo.app.surfaces.server._MAX_VIEWERS", 3)
    # No handshake ends before all have been let in or refused.
    together, admit = threading.Barrier(8), ServerProtocol.send_response
    url = server.url.replace("http", "ws")

    def join(_):
        with contextlib.suppress(InvalidStatus):
            return viewers.enter_context(connect(url, proxy=None))

    with contextlib.ExitStack() as viewers:
        with monkeypatch.context() as patch, ThreadPoolExecutor(8) as pool:
            patch.setattr(ServerProtocol, "send_response", lambda *given: (together.wait(), admit(*given)))
            admitted = list(filter(None, pool.map(join, range(8))))
        assert len(admitted) == 3
        with pytest.raises(urllib.error.HTTPError, match="503"):
            DIRECT.open(server.url.replace("/?", "/room?"))
        admitted[0].close()
        until(lambda: join(0))


def test_a_download_needs_the_token_and_is_of_a_file_as_this_run_saved_it(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (saved := tmp_path / "a b.mp4").write_bytes(content := bytes(range(256)) * 100_000)
    (other := tmp_path / "other.png").write_text("not from this run")
    messages = Messages(Console(print, print, print))
    messages.note("Saved", saved)
    server.surface.set_status(Status(files=messages.files))

    def address(name):
        return server.url.replace("/?", f"/saved/{name}?")

    assert DIRECT.open(address("a%20b.mp4")).read() == content
    saved.unlink()
    saved.symlink_to(other)
    for url, code in [
        (address("a%20b.mp4").partition("?")[0], "403"),
        *((address(name), "404") for name in ("other.png", "../other.png", other, "", "%ff")),
        (address("a%20b.mp4"), "410"),
    ]:
        with pytest.raises(urllib.error.HTTPError, match=code):
            DIRECT.open(url)
