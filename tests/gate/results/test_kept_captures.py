import os
import time

import pytest

from interop.gate.results import baseline, kept_captures
from interop.gate.results.kernels import Kernel
from tests.runs import run, scene

DAY = 86_400


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("INTEROP_CAPTURES_DIR", str(tmp_path / "home"))
    return kept_captures.home()


def kept(content, idle_seconds=0):
    with kept_captures.scratch() as scratch:
        (scratch / "memory0.bin").write_bytes(content)
        digest, folder = kept_captures.keep(scratch)
    os.utime(folder, (time.time() - idle_seconds,) * 2)
    return digest, folder


def test_a_capture_is_found_only_while_it_is_whole(home):
    digest, folder = kept(b"input")
    assert kept_captures.find(digest) == folder
    assert home.stat().st_mode & 0o077 == 0
    (folder / "memory0.bin").write_bytes(b"inp")
    assert kept_captures.find(digest) is None
    assert kept(b"input") == (digest, folder)
    assert kept_captures.find(digest) == folder


@pytest.mark.parametrize("digest", ["", "../..", "0" * 16, "\0"])
def test_a_baseline_may_name_anything(digest):
    assert kept_captures.find(digest) is None


def test_old_captures_go_unless_a_baseline_names_them(home, tmp_path):
    path, (digest, held) = tmp_path / "baseline.json", kept(b"held")
    baseline.accept(path, run(scene(kernels=[Kernel("blur", "blur", 1, capture=digest)])))
    (users := home / "capture-of-mine").mkdir()
    (_, recent), (_, old) = kept(b"recent", 30 * DAY), kept(b"old", 100 * DAY)
    for folder in (held, users):
        os.utime(folder, (0, 0))
    kept_captures.trim()
    assert [folder.exists() for folder in (held, users, recent, old)] == [True, True, True, False]
    baseline.accept(path, run(scene()))
    kept_captures.trim()
    assert not held.exists()


def test_beyond_the_limit_the_least_recent_go_but_none_that_may_be_in_use(monkeypatch):
    folders = [kept(bytes([number]) * 100, idle)[1] for number, idle in enumerate([0, 60, DAY, 2 * DAY])]
    for limit_bytes, remaining in ((350, 3), (50, 2)):
        monkeypatch.setattr(kept_captures, "MAX_BYTES", limit_bytes)
        kept_captures.trim()
        assert [folder for folder in folders if folder.exists()] == folders[:remaining]


def test_with_no_home_captures_last_for_the_command(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("INTEROP_CAPTURES_DIR", str(tmp_path / "file/captures"))
    digest, folder = kept(b"input")
    assert kept_captures.find(digest) == folder
