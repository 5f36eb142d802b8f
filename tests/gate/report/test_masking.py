"""What leaves the machine in an archive."""

import getpass

import pytest

from interop.gate.report.masking import Mask, secrets_among
from interop.gate.results.run import Environment
from tests import runs


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my plans/inc").mkdir(parents=True)
    return tmp_path / "my plans"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('#line 1 "{0}/a.cl"', '#line 1 "/folder1/a.cl"'),
        ("{0}/a.cl:3:1: warning: x / y", "/folder1/a.cl:3:1: warning: x / y"),
        ("-I{0}/inc -DN=4 -I {0}", "-I/folder1 -DN=4 -I /folder2"),
        ("{0}/lib/pocl/a.so:{0}/lib:~/b/lib", "/folder1/lib/pocl/a.so:/folder1/lib:/folder2/lib"),
        ("{0}/lib/plans/inner/deep/down/a.so", "/folder1/a.so"),
        ("/usr/src/firm/a.cl", "/folder1/a.cl"),
        ('-DAPI_TOKEN="abc-123456" -DKEY_BITS=256', '-DAPI_TOKEN="xxx-111111" -DKEY_BITS=256'),
        ("// https://me:hunter22@host/a", "// https://me:xxxxxx11@host/a"),
    ],
)
def test_folders_and_secrets_go(folder, text, masked):
    assert Mask(set()).text(text.format(folder)) == masked


@pytest.mark.parametrize(
    "text",
    [
        "/usr/lib/x86_64-linux-gnu/libpocl.so.2 /etc/OpenCL/vendors/pocl.icd",
        "a = b/tmp/c + (d)/var/e; int token = get_global_id(0);",
        "-DKEY_TYPE=uint -DMONKEYS=12345678",
    ],
)
def test_the_systems_paths_and_code_stay(text):
    assert Mask(set()).text(text) == text


def test_nothing_moves_in_a_binary_and_a_secret_of_the_options_goes_there_too(folder, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "alice")
    mask = Mask({"hunter2!"})
    mask.text("-D SECRET=opensesame")
    binary = b"\0\xff\xfeA" + f"{folder}/é/game\0opensesame\0by alice\0malice hunter2!\0".encode()
    masked = mask.content(binary)
    assert len(masked) == len(binary)
    assert masked.replace(b"x", b"") == b"\0\xff\xfeA//game\0\0by \0malice 1!\0"


def test_a_run_keeps_its_types_and_tells_two_folders_apart(folder):
    run = runs.run(environment=Environment(libraries=[f"{folder}/{side}/lib/libpocl.so" for side in "ab"]))
    masked = Mask(set()).record(run)
    assert masked.environment.libraries == ["/folder1/lib/libpocl.so", "/folder2/lib/libpocl.so"]
    assert (masked.created, masked.machine) == (run.created, run.machine)


def test_a_secret_is_known_by_its_name_or_its_looks():
    variables = {"CI_JOB_TOKEN": "one", "PWD": "/", "MODE": "fast", "ID": "a1b2c3d4e5f6a7b8c9"}
    words = ["game", "--password", "two", "--api-key=three", "-b", "texture"]
    assert secrets_among(variables, words) == {"one", "two", "three", "a1b2c3d4e5f6a7b8c9"}


def test_a_kernels_memory_loses_only_known_secrets_and_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    memory = b"\0\1hunter22\xff/home/someone/a.png\0/tmp/\x80numbers"
    assert Mask({"hunter22"}).data(memory) == b"\0\1xxxxxx11\xff/xxxx/xxxxxxx/a.png\0/tmp/\x80numbers"
