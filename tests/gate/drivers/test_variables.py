"""What a run records of a driver's variables."""

import pytest

from interop.gate.results import variables
from interop.gate.results.run import Environment
from interop.system.drivers import loaded, settings


@pytest.mark.parametrize("name", ["GALLIVM_PERF", "mesa_glthread", "DRIRC_CONFIGDIR", "force_glsl_version"])
def test_a_drivers_setting_is_recorded_readably(name):
    assert variables.published(loaded.variables({name: "1", "EDITOR": "vi"})) == {name: "1"}


@pytest.mark.parametrize("name", ["DB_PWD", "VK_PWD"])
def test_any_other_value_leaves_no_trace_and_yet_a_change_shows(name):
    first, second = (variables.published({name: value}) for value in ("hunter2", "hunter3"))
    assert "hunter" not in str([first, second, settings.readable({name: "hunter2"})])
    assert first != second
    assert variables.published(first) == first


def test_a_run_of_release_1_1_differs_only_where_something_is_known_to_have_changed():
    stored = {"DB_PWD": "hunter2", "LONG": "(set)", "LP_PERF": "no_tex"}
    more = {"GALLIVM_PERF": "nopt", "VK_PWD": "hunter2", "VK_DRIVER_FILES": "/drivers/new/vulkan-0.json"}

    def changed(today, stored_version=1):
        before = Environment(variables=stored, variables_version=stored_version)
        after = Environment(variables=variables.published(today), variables_version=variables.VERSION)
        first, second = variables.comparable(before, after)
        assert "hunter" not in str([first, second])
        return {name for name in first | second if first.get(name) != second.get(name)}

    same = {**stored, "LONG": "a value of some length", **more}
    assert changed(same) == set()
    assert changed({**same, "DB_PWD": "hunter3", "LP_NUM_THREADS": "1"}) == {"DB_PWD", "LP_NUM_THREADS"}
    assert changed(same, variables.VERSION) == {"LONG", *more}
