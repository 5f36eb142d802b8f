import ctypes
import platform
import subprocess

import pytest

from interop.sharing.cl.linker import link
from tests import tools

SOURCE = """
#include <string.h>
extern char **environ;
static const char *const words[] = {"zero", "one", "three"};
size_t (*measure)(const char *) = strlen;
int calls, scale = 10;

int length(int index) { calls++; return measure(words[index]) * scale + calls; }
int compare(const char *a, const char *b) { return strcmp(a, b) == 0 && environ; }
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="PoCL's wheel is for x86-64")
def test_the_stand_in_links_code_constants_data_and_imports(tmp_path):
    tools.require("cc")
    subprocess.run(
        ["cc", "-c", "-fPIC", "-O1", "-o", tmp_path / "a.o", "-xc", "-"], input=SOURCE, text=True, check=True
    )
    (tmp_path / "a.so").write_bytes(link.link((tmp_path / "a.o").read_bytes()))
    library = ctypes.CDLL(tmp_path / "a.so")
    assert [library.length(index) for index in range(3)] == [41, 32, 53]
    assert [library.compare(b"same", other) for other in (b"same", b"other")] == [1, 0]
