import runpy

from tests import tools
from tests.commands import ROOT


def test_the_generated_bindings_are_those_that_the_package_uses():
    tools.require(modules=["glad"])
    generated = runpy.run_path(ROOT / "scripts/generate-gl")["generate"]()
    assert len(generated) == 2
    for path, text in generated.items():
        assert path.read_text("utf-8") == text, "run scripts/generate-gl"
