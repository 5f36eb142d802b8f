"""What is too large is refused at once. The machine is made to look small; nothing large is allocated."""

import pytest

from interop.demo.app.loop import FrameLoop
from interop.demo.scenes.catalog import choose
from interop.errors import MachineError, UsageError
from interop.system import encoding, files, hardware


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(hardware, "free_memory_bytes", lambda: 2**28)


@pytest.mark.parametrize(
    ("spec", "size", "words"),
    [
        ("nbody:bodies=1000000", (8, 8), "1,000,000 bodies"),
        ("nbody:bodies=10,tracers=2000000", (8, 8), "2,000,010 stars"),
        ("nbody:bodies=10,tracers=0,gas=524288", (8, 8), "524,288 parcels of gas"),
        ("particles:particles=2000000", (8, 8), "2,000,000 particles"),
        ("simplegl:mesh=3000", (8, 8), "9,000,000 points"),
        ("mandelbrot", (4096, 4096), "4096x4096"),
    ],
)
def test_a_scene_that_memory_cannot_hold(bridge, small_machine, spec, size, words):
    with pytest.raises(MachineError, match=f"{words} would take about .* GiB is free"):
        FrameLoop(bridge, choose(spec), size, 30)


def test_files_that_are_too_large(small_machine, tmp_path):
    path = tmp_path / "sparse.csv"
    for size, error, words in [(2**31 + 1, UsageError, "larger than 2 GiB"), (2**30, MachineError, "memory")]:
        with path.open("wb") as file:
            file.truncate(size)
        with pytest.raises(error, match=words):
            files.read(path)
    with pytest.raises(MachineError, match="memory"):
        encoding.decode(path, bytes(2**27))


def test_a_containers_limit_counts_and_its_cached_files_do_not(tmp_path):
    (cgroup := tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (cgroup / "memory.stat").write_text(f"anon {2**24}\nfile {2**25}\n")
    (cgroup / "memory.max").write_text(f"{2**26}\n")
    assert hardware.free_memory_bytes(tmp_path) == 3 * 2**24
    (cgroup / "memory.max").write_text("max\n")
    assert hardware.free_memory_bytes(tmp_path) > 2**26
