"""Where a command can come from, and what a mistake in one gets."""

import pytest

from interop.bench.workloads.program import definition
from interop.bench.workloads.program.catalog import Catalog
from interop.errors import UsageError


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


def test_a_name_holds_no_folder_and_two_programs_cannot_share_one():
    catalog = Catalog()
    assert catalog.specs(["nbody"], ["/home/a/game --map=/srv/maps/one"]) == [
        "nbody",
        "program:game --map=one",
    ]
    with pytest.raises(UsageError, match="Two programs would both be called"):
        catalog.specs([], ["/opt/game --map=one"])


def test_program_takes_a_name_in_the_file_unless_a_command_has_it(config):
    catalog = Catalog(config("[programs.shading]\ncommand = 'game -s'\n[programs.sh]\ncommand = 'other'"))
    named, typed = map(catalog.program, catalog.specs([], ["shading", "sh"]))
    assert (list(named.command), list(typed.command)) == (["game", "-s"], ["sh"])


@pytest.mark.parametrize("stored", ["program:touch pwned", "program:recorded.trace"])
def test_a_stored_name_is_never_a_command(config, tmp_path, monkeypatch, stored):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recorded.trace").touch()
    with pytest.raises(UsageError, match="a stored run never supplies a command"):
        Catalog(config("[programs.a]\ncommand = 'a'")).program(stored)
