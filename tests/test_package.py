import subprocess
import sys
import zipfile

from tests.commands import ROOT, python


def test_importing_the_package_loads_nothing_heavy():
    done = python("import interop, sys; print({'numpy', 'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))")
    assert done.stdout == "set()\n"


def test_the_wheel_runs_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    source = "import interop, sys; print(interop.__file__); sys.argv[1:] = {}; import interop.__main__"
    arguments = ["run", "nbody:bodies=50,tracers=50", "--verify", "--size", "32x32", "--display", "egl"]
    done = python(source.format(arguments), cwd=tmp_path, PYTHONPATH=tmp_path / "site")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
