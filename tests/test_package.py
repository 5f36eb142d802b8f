import interop
from tests.commands import python


def test_importing_the_package_loads_nothing_heavy():
    done = python("import interop, sys; print({'numpy', 'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))")
    assert done.stdout == "set()\n"


def test_doctors_own_process_loads_no_driver():
    done = python(
        "import interop.measure.doctor, sys; print({'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n"


def test_the_public_names():
    expected = (
        "Bridge BuildError Check Frame InputEvent InteropError MachineError PointRenderer Recorder Scene "
    )
    assert interop.__all__ == (expected + "SharedBuffer SharedTexture UsageError View parameter").split()
    assert all(getattr(interop, name) for name in interop.__all__)
