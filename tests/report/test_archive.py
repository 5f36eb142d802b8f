"""What `check` puts into its archive, from made-up runs."""

import zipfile

from msgspec.structs import replace

from interop.analysis.comparison import compare
from interop.report import archive
from interop.results.outcomes import Status
from interop.results.run import CheckResult, Workload
from tests import runs


def measured(spec, scene, fps):
    workload = Workload(scene, {}, (640, 360), 60, 4, 1)
    return replace(runs.scene(fps, spec.rpartition("/")[2]), spec=spec, workload=workload)


def sources_in(folder, before, after):
    archive.write(folder / "a.zip", compare([before], [after]), [before], after)
    return {name for name in zipfile.ZipFile(folder / "a.zip").namelist() if "/" in name}


def test_only_the_failed_scenes_sources_go_in(tmp_path):
    for name in ("fine", "slow"):
        (tmp_path / f"{name}.py").write_text(f"KERNEL = '{name}.cl'")
        (tmp_path / f"{name}.cl").touch()

    def run(fps):
        scenes = [
            measured("mandelbrot", "mandelbrot", fps),
            measured("nbody", "nbody", 1000),
            measured(f"{tmp_path}/fine.py", "fine.py", 1000),
            measured(f"{tmp_path}/slow.py", "slow.py", fps),
        ]
        return runs.run(*scenes)

    found = sources_in(tmp_path, run(1000), run(300))
    assert {"kernels/mandelbrot.cl", "shaders/picture.glsl", "scenes/slow.py", "scenes/slow.cl"} <= found
    assert not [name for name in found if any(word in name for word in ("fine", "tree", "wave", "verify"))]


def test_a_newly_failed_check_brings_its_sources_and_a_known_one_does_not(tmp_path):
    known = CheckResult("scenes/mandelbrot/numbers", Status.WRONG_RESULT)
    new = [
        CheckResult("sharing/copy/cycles", Status.CRASH),
        CheckResult("scenes/simplegl/numbers", Status.CRASH),
    ]
    before = runs.run(checks=[known])
    found = sources_in(tmp_path, before, runs.run(checks=[known, *new]))
    assert {"kernels/verify/sharing.cl", "shaders/verify_words.glsl", "kernels/wave.cl"} <= found
    assert "kernels/mandelbrot.cl" not in found
