import shutil
import subprocess

import pytest

from tests.commands import ROOT, python


def test_importing_the_package_loads_nothing_heavy():
    done = python("import interop, sys; print({'numpy', 'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))")
    assert done.stdout == "set()\n"


def test_doctors_own_process_loads_no_driver():
    done = python(
        "import interop.sharing.doctor.examination, sys; print({'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_documented_workflows_are_sound():
    subprocess.run(["actionlint", *ROOT.glob("docs/workflows/*.yml")], check=True)
