"""What `check` puts into its archive, from made-up runs."""

import getpass
import re
import zipfile

import pytest
from msgspec.structs import replace

from interop.demo.app.loop import FrameLoop
from interop.demo.scenes import ingredients, specs
from interop.demo.scenes.catalog import choose
from interop.demo.scenes.specs import BUILT_IN
from interop.gate import archiving
from interop.gate.analysis.comparison import compare
from interop.gate.analysis.criteria import Criteria, MetricName, OnChangedPicture
from interop.gate.options import Log, Options
from interop.gate.pipeline import Outcome, Results
from interop.gate.results import privacy
from interop.gate.results.run import CheckResult, Workload
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.program import definition
from interop.gate.verify import catalog
from interop.sharing.checks import Status
from interop.system import sources
from tests import runs


def measured(spec, scene, fps):
    workload = Workload(scene, {}, (640, 360), 60, 4, 1)
    return replace(runs.scene(fps, spec.rpartition("/")[2]), spec=spec, workload=workload)


def archived(folder, before, after, config=None, **options):
    outcome = Outcome(compare([before], [after]), Results([before], [after]))
    gate_options = Options(None, after.machine, Log(print, print), **options)
    archiving.write(folder / "a.zip", gate_options, Catalog(config=config), outcome)
    return zipfile.ZipFile(folder / "a.zip")


def sources_in(folder, before, after):
    return {name for name in archived(folder, before, after).namelist() if "/" in name}


def test_its_commands_keep_the_criteria_and_it_has_pictures_only_of_what_failed(tmp_path):
    def run(fps, *names):
        return runs.run(*(replace(measured(name, name, fps), picture_png=b"png") for name in names))

    before, after = run(1000, "mandelbrot", "nbody"), run(100, "mandelbrot")
    criteria = Criteria({MetricName.MEMORY: 7}, {"mandelbrot": 2}, OnChangedPicture.FAIL)
    written = archived(tmp_path, before, after, criteria=criteria)
    assert b"--limit=memory=7 --picture-tolerance=2 --on-changed-picture=fail" in written.read("README.md")
    assert {name.rpartition("-")[2] for name in written.namelist() if name.endswith(".png")} == {
        "mandelbrot.png"
    }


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


def test_a_program_is_named_as_in_the_users_file_or_gets_a_place_for_its_command(tmp_path):
    def run(fps):
        workload = Workload(
            "", {"command_digest": "1", "display": "virtual", "skip": 3, "clock": "real"}, lap_frames=9
        )
        return runs.run(
            *(runs.scene(fps, name, spec=f"program:{name}", workload=workload) for name in ("my game", "b-1"))
        )

    before, after = run(1000), run(300)
    (tmp_path / "own.toml").write_text("[programs.'my game']\ncommand = 'game --password=hunter2'")
    archived(tmp_path, before, after, tmp_path / "own.toml").extractall(tmp_path)
    guide = (tmp_path / "README.md").read_text()
    assert "compare before after '--program=my game' --display=virtual" in guide
    assert "compare before after --program=COMMAND --display=virtual --frames=9" in guide
    assert "--scene" not in guide
    (program,) = definition.read(tmp_path / "interop.toml").values()
    assert (program.name, program.command, program.skip, program.frames) == ("my game", ("COMMAND",), 3, 9)


def test_a_scenes_path_survives_the_scrubbing_of_the_users_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = "scenes/alice/wave.py:load=data/alice_1.csv"
    for name in ("scenes/alice/wave.py", "data/alice_1.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(getpass, "getuser", lambda: "alice")
    stored = runs.run(runs.scene(spec=privacy.scrubbed(spec)))
    assert "alice" not in stored.scenes[0].spec
    for user in ("alice", "bob"):
        monkeypatch.setattr(getpass, "getuser", lambda user=user: user)
        assert Catalog().like([stored]).specs == [spec]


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


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in catalog.checks([]) if re.match("scenes/.*/numbers", name)])
def test_a_scenes_sources_include_all_that_it_builds(name, bridge, monkeypatch):
    read, opened = sources.read, set()

    def recording(*arguments):
        source = read(*arguments)
        opened.update(source.files)
        return source

    listed = set(ingredients.files_of_check(name).values())
    monkeypatch.setattr(sources, "read", recording)
    with FrameLoop(bridge, choose(catalog.checks([])[name].arguments[0]), (64, 36), 4) as loop:
        loop.frame()
    assert opened
    assert opened <= listed


def test_every_kernel_and_shader_belongs_to_a_scene_or_is_known_not_to():
    of_scenes = {place for name in BUILT_IN for place in ingredients.files_of(specs.parse(name))}
    of_sharing = ingredients.files_of_check("sharing/copy/trial")
    others = ingredients.shipped("kernels/*.cl", "shaders/*.glsl").keys() - of_scenes - of_sharing.keys()
    assert others == {"shaders/colormap.glsl", "shaders/gui.glsl", "shaders/nv12.glsl"}
