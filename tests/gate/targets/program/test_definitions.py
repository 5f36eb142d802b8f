"""Where a command can come from, and what a mistake in one gets."""

import re

import pytest
from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate.results import baseline, documents, store, variables
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.program import definition
from tests.commands import ROOT

STORED = ROOT / "tests/surface/stored/v1.1"


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "interop.toml").write_text(text)
        return tmp_path / "interop.toml"

    return write


def test_a_table_gives_every_setting_and_the_profile_fills_in_its_variables(config, tmp_path):
    path = config(
        """[programs.game]
        command = "$BUILD/game --level 'a b' ${MODE}x $HOME; rm *"
        skip = 0
        frames = 9
        clock = "real"
        cwd = "data"
        env = { LEVELS = "$BUILD/levels", SEED = 3 }"""
    )
    program = definition.read(path)["game"].expanded({"BUILD": "/new build", "MODE": "fast"})
    assert program.command == ("/new build/game", "--level", "a b", "fastx", "$HOME;", "rm", "*")
    assert program.env == {"LEVELS": "/new build/levels", "SEED": "3"}
    assert (program.skip, program.frames, program.clock, program.cwd) == (0, 9, "real", tmp_path / "data")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("programs = 1", "must be a table"),
        ("[programs.a]", "missing required field `command`"),
        ("[programs.a]\ncommand = ''", "is empty"),
        ("[programs.a]\ncommand = []", "is empty"),
        ('[programs.a]\ncommand = "a \'b"', "no closing quotation"),
        ('[programs.a]\ncommand = "a\\u0000"', "null character"),
        ("[programs.a]\ncommand = 'a'\nframes = 0", "frames"),
        ("[programs.a]\ncommand = 'a'\nclock = 'wall'", "auto, frame or real"),
        ("[programs.a]\ncommand = 'a'\nframe = 3", "unknown field `frame`"),
        ("[programs.nbody]\ncommand = 'a'", "needs another name"),
    ],
)
def test_a_mistake_in_the_file(config, text, words):
    with pytest.raises(UsageError, match=words) as raised:
        definition.read(config(text))
    assert len(str(raised.value).splitlines()) <= 2


def test_a_name_is_short_and_holds_no_argument(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pi.py").touch()
    commands = ["/opt/game --token=hunter2 9/2", "/opt/game --token=hunter2 1/2", "python pi.py", "./gears"]
    first, second, script, plain = Catalog().with_arguments([], commands).specs
    assert re.fullmatch("program:game-[0-9a-f]{6}", first)
    assert first != second
    assert (script[:-6], plain) == ("program:pi.py-", "program:gears")
    with pytest.raises(UsageError, match="Two programs would both be called"):
        Catalog().with_arguments([], ["small/game", "big/game"])
    with pytest.raises(UsageError, match="Put `env` before it"):
        Catalog().with_arguments([], ["TOKEN=hunter2 game"])


def test_a_digest_is_the_same_in_any_checkout_and_differs_with_the_work(tmp_path):
    def digest(checkout, command="./game $ROOT/small/a.obj", more=""):
        path = tmp_path / checkout / "interop.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"[programs.a]\ncommand = '{command}'\n{more}".replace("$ROOT", str(path.parent)))
        return definition.read(path)["a"].digest

    assert digest("mine") == digest("yours") == digest("mine", "game small/a.obj")
    others = [
        digest("mine", "game big/a.obj"),
        digest("mine", more="cwd = 'big'"),
        digest("mine", more="env.N = 1"),
    ]
    assert len({digest("mine"), *others}) == 4


@pytest.mark.slow
def test_a_program_finds_the_runs_that_release_1_1_stored_of_it(tmp_path, config):
    stored = store.read_run(STORED / "program.json")
    (named,) = Catalog(config=STORED / "interop.toml").migrated([stored])[0].scenes
    assert (
        named.workload.parameters["command_digest"]
        == definition.read(STORED / "interop.toml")["gears"].digest
    )
    other_work = config((STORED / "interop.toml").read_text().replace('"on"', '"off"'))
    assert Catalog(config=other_work).migrated([stored]) == [stored]

    (scene,), command = stored.scenes, "game --map=one"
    workload = replace(scene.workload, scene=command, parameters={"command": command})
    typed = replace(
        stored, scenes=[replace(scene, name=command, spec=f"program:{command}", workload=workload)]
    )
    catalog = Catalog().with_arguments([], ["/opt/game --map=/srv/one"])
    (spec,) = catalog.specs
    (migrated,) = catalog.migrated([typed])
    assert migrated.scenes[0].spec == spec

    # In a store, a later run stands for the program, and acceptances follow its name.
    program, runs = catalog.program(spec), store.Store(tmp_path / "runs", pytest.fail)
    runs.add(typed)
    later = replace(migrated.scenes[0], outline=program.identity.outline)
    runs.add(replace(migrated, id="later", scenes=[later]))
    runs.accept(
        store.Acceptance(
            created=store.now(),
            machine=stored.machine,
            scene=command,
            label="",
            kind=store.ChangeKind.DROP,
            change_percent=0,
            note="",
        )
    )
    assert {runs.whole(run).scenes[0].name for run in runs.runs()} == {program.name}
    assert [acceptance.scene for acceptance in runs.acceptances()] == [program.name]

    # They stay with it when other work with the same outline follows.
    runs.add(replace(migrated, id="other", created=store.now(), scenes=[replace(later, name="other")]))
    assert [run.scenes[0].name for run in runs.runs()] == [program.name, program.name, "other"]


def test_a_run_of_release_1_1_is_sent_on_without_its_commands():
    stored = store.read_run(STORED / "program.json")
    (scene,), command = stored.scenes, "game --token=hunter2"
    workload = replace(
        scene.workload, scene=command, parameters={"command": command, "env": {"PW": "hunter2"}}
    )
    scene = replace(scene, name=command, spec=f"program:{command}", workload=workload, environment=None)
    stored = replace(stored, environment=replace(stored.environment, program=command), scenes=[scene])
    assert b"hunter2" not in documents.encoded(variables.published_run(stored))


def test_an_accepted_baseline_loses_the_values_that_release_1_1_stored_readably(tmp_path):
    stored, path = store.read_run(STORED / "program.json"), tmp_path / "baseline.json"
    baseline.accept(
        path, replace(stored, environment=replace(stored.environment, variables={"PW": "hunter2"}))
    )
    baseline.accept(path, replace(stored, scenes=[replace(stored.scenes[0], name="other")]))
    assert len(baseline.read(path)) == 2
    assert "hunter2" not in path.read_text()


def test_program_takes_a_name_in_the_file_unless_a_command_has_it(config):
    catalog = Catalog(
        config=config("[programs.shading]\ncommand = 'game -s'\n[programs.sh]\ncommand = 'other'")
    )
    with pytest.raises(UsageError, match="both a command and a program"):
        catalog.with_arguments([], ["sh"])
    catalog = catalog.with_arguments(["sh"], ["shading", "true"])
    assert [list(catalog.program(spec).command) for spec in catalog.specs] == [
        ["other"],
        ["game", "-s"],
        ["true"],
    ]


@pytest.mark.parametrize("stored", ["program:touch pwned", "program:recorded.trace"])
def test_a_stored_name_is_never_a_command(config, tmp_path, monkeypatch, stored):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recorded.trace").touch()
    with pytest.raises(UsageError, match="a stored run never supplies a command"):
        Catalog(config=config("[programs.a]\ncommand = 'a'")).program(stored)
