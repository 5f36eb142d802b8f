"""`drivers add` and `packages =`, on real drivers. All but the last test use a channel that they build."""

import io
import json
import os
import signal
import socket
import subprocess
import tarfile

import pytest

from interop.gate.drivers import installed
from tests import commands, tools
from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused, until

pytestmark = pytest.mark.slow


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """Gives the function that puts a folder's files into it as a package."""
    tools.require(modules=["rattler"])
    folder, index = tmp_path / "channel/noarch", {}
    folder.mkdir(parents=True)
    monkeypatch.setenv("INTEROP_CONDA_FORGE", str(folder.parent))

    def offer(name, version, tree):
        about = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
        paths = [
            str(file.relative_to(tree)) for file in tree.rglob("*") if file.is_file() or file.is_symlink()
        ]
        package = folder / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(package, "w:bz2", compresslevel=1) as archive:
            for path, text in {"info/index.json": json.dumps(about), "info/files": "\n".join(paths)}.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
            for path in paths:
                archive.add(tree / path, path)
        index[package.name] = about
        (folder / "repodata.json").write_text(json.dumps({"packages": index}))
        return package

    notes = tmp_path / "notes"
    notes.mkdir()
    (notes / "README").write_text("no driver\n" * 100_000)
    offer("mesalib", "1.0", notes)
    return offer


def left_in(home):
    return [entry.name for entry in home.glob("*") if entry.name != ".lock"]


@pytest.mark.parametrize(
    ("specs", "words"),
    [
        (["absent"], "no package absent"),
        (["mesalib=2"], "versions of mesalib are 1.0"),
        (["mesalib=1"], "holds no GL driver"),
        (["notes"], "holds neither"),
        (["notes", "mesalib"], "cannot be mixed"),
        (["other::mesalib"], "not a folder"),
    ],
)
def test_what_is_no_driver_is_refused_and_leaves_nothing(channel, home, specs, words):
    assert_refused(interop("drivers", "add", "new", *specs), 2, words)
    assert left_in(home) == []


def test_a_channel_that_cannot_be_reached(channel, home, tmp_path, monkeypatch):
    monkeypatch.setenv("INTEROP_CONDA_FORGE", str(tmp_path / "nowhere"))
    done = interop("drivers", "add", "new", "mesalib")
    assert_refused(done, 4, "could not be installed")
    with socket.socket() as closed:  # bound, and not listening
        closed.bind(("127.0.0.1", 0))
        mirror = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/t/hunter2/conda-forge"
        done = commands.interop("drivers", "add", "new", "mesalib", INTEROP_CONDA_FORGE=mirror)
    assert_refused(done, 4, "127.0.0.1")
    assert "hunter2" not in done.stderr
    assert left_in(home) == []


def test_a_disk_that_takes_no_more(channel, home):
    adding = commands.command("drivers", "add", "new", "mesalib")
    limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *adding]
    done = subprocess.run(limited, env=commands.environment(), capture_output=True, text=True)
    assert_refused(done, 4, "too large")
    assert left_in(home) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_install_leaves_no_driver(channel, home, tmp_path, how):
    package = channel("stalled", "1", tmp_path / "notes")
    package.unlink()
    os.mkfifo(package)  # the installer waits on it for ever
    with commands.start("drivers", "add", "new", "stalled") as process:
        until((home / "new/downloads").exists)
        children = commands.children_of(process.pid)
        process.send_signal(how)
        process.communicate()
    until(lambda: not any(map(commands.is_alive, children)))
    assert installed.names() == []
    if how == signal.SIGKILL:
        with installed.locked():  # as the next command that changes anything does
            pass
    assert left_in(home) == []


def test_packages_are_installed_on_first_use_and_only_then(channel, home, pocl_tree, tmp_path):
    package = channel("pocl", "3.1.4", pocl_tree)
    (tmp_path / "interop.toml").write_text('[drivers.pinned]\npackages = ["pocl=3.1"]')
    (listed,) = interop_json("drivers", "list")["drivers"]
    assert (listed["loads"], left_in(home)) == (False, [])

    assert "Installing pocl=3.1" in commands.interop("verify", "--list", "--driver", "pinned").stderr
    package.unlink()
    (listed,) = interop_json("drivers", "list")["drivers"]
    assert (listed["name"], listed["loads"], listed["packages"]) == ("pinned", True, ["pocl=3.1.4=0"])
    assert "PoCL" in listed["versions"]
    interop_json("drivers", "remove", "pinned")
    assert left_in(home) == []


def test_bisect_takes_versions_and_steps_over_one_with_no_driver(channel, home, tmp_path):
    channel("mesalib", "1.1", tmp_path / "notes")
    done = interop("bisect", "mesalib=1.0", "mesalib=1.1")
    assert "Stepping over mesalib=1.0: mesalib=1.0 holds no GL driver" in done.stderr
    assert_refused(done, 4, "Fewer than two")


def test_a_deb_is_unpacked_and_its_driver_compiles(home, pocl_tree, tmp_path, separate_kernel_caches):
    tools.require("dpkg-deb")
    (pocl_tree / "DEBIAN").mkdir(mode=0o755)
    (pocl_tree / "DEBIAN/control").write_text("Package: pocl\nVersion: 3.1-9\nArchitecture: all\n")
    subprocess.run(["dpkg-deb", "-Znone", "--build", pocl_tree, "a b.deb"], check=True, capture_output=True)
    (tmp_path / "cut.deb").write_bytes((tmp_path / "a b.deb").read_bytes()[:50])
    assert_refused(interop("drivers", "add", "new", "a b.deb", "cut.deb"), 2, "cut.deb")
    assert left_in(home) == []
    added = interop_json("drivers", "add", "new", "a b.deb")
    assert (added["source"], added["packages"]) == ("deb", ["pocl=3.1-9"])


def test_a_prefix_whose_gl_driver_does_not_load_is_refused(home, tmp_path):
    (tmp_path / "prefix/lib").mkdir(parents=True)
    (tmp_path / "prefix/lib/libEGL_mesa.so.0").write_text("not a library")
    assert_refused(interop("drivers", "add", "new", "prefix", "--display", "egl"), 2, "does not load")
    assert left_in(home) == []
    assert (tmp_path / "prefix/lib/libEGL_mesa.so.0").exists()


def test_mesa_from_conda_forge_can_be_kept_and_outlives_its_original(home, system_pocl, monkeypatch):
    tools.require(modules=["rattler"])
    monkeypatch.setenv("OCL_ICD_VENDORS", str(system_pocl))
    done = interop("drivers", "add", "mesa", "mesalib=26.1", "--json")
    if done.returncode == 4 and "error sending request" in done.stderr:
        pytest.skip("conda-forge cannot be reached")
    assert done.returncode == 0, done.stderr
    added = json.loads(done.stdout)
    assert "Mesa 26.1." in added["versions"]
    assert any(package.startswith("mesalib=26.1.") for package in added["packages"])

    interop_json("drivers", "keep", "old", "--driver", "mesa")
    interop_json("drivers", "remove", "mesa")
    (listed,) = interop_json("drivers", "list")["drivers"]
    assert (listed["name"], listed["versions"]) == ("old", added["versions"])
