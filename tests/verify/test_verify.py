from xml.etree import ElementTree

import pytest

from interop.compute import devices, quirks
from interop.sharing.names import TRANSPORT_NAMES
from interop.sharing.registry import TRANSPORTS
from tests.commands import assert_refused, interop, interop_json


def verify(*arguments, code=0, **variables):
    return {
        check["name"]: check for check in interop_json("verify", *arguments, code=code, **variables)["checks"]
    }


def named(checks, *statuses):
    return {name for name, check in checks.items() if check["status"] in statuses}


def test_every_transport_is_surveyed():
    assert tuple(TRANSPORTS) == TRANSPORT_NAMES


def test_the_real_driver_passes(tmp_path):
    checks = verify("--junit", tmp_path / "a.xml", "--max-memory", "64M")
    assert list(checks) == interop_json("verify", "--list")["names"]
    assert named(checks, "pass", "skip") == set(checks)
    assert {name.split("/")[0] for name in named(checks, "skip")} <= {"sharing", "devices", "extra"}
    assert {name for name in checks if name.startswith("sharing/copy/")} <= named(checks, "pass")
    assert "64 MiB" in checks["resources/allocation"]["detail"]
    cases = ElementTree.parse(tmp_path / "a.xml").findall("testsuite/testcase")
    assert {f"{case.get('classname')}/{case.get('name')}" for case in cases if len(case) == 0} == named(
        checks, "pass"
    )


def test_every_check_fails_when_an_injected_fault_drops_all_work(injected):
    checks = verify(
        "--all", "--max-memory", "16M", code=1, **injected("drop"), POCL_DEVICES="pthread pthread"
    )
    assert named(checks, "pass") == set()
    assert all(name.startswith("sharing/") or name.startswith("devices/") for name in named(checks, "skip"))
    assert {name for name in checks if name.startswith("sharing/copy/")} <= named(checks, "wrong-result")


@pytest.mark.parametrize(
    ("fault", "target", "status", "words"),
    [
        ("corrupt", "histogram", "wrong-result", "1 of 256 values are wrong: [0] is 1061109567, not"),
        ("crash", "histogram", "crash", "Segmentation fault"),
        ("hang", "histogram", "timeout", "No answer in 15 s"),
        ("resources", "histogram", "out-of-resources", "OUT_OF_RESOURCES"),
        ("error", "histogram", "error", "INVALID_OPERATION"),
        ("build", "histogram", "build-error", "injected by the fault layer"),
    ],
)
def test_an_injected_fault_costs_one_check(injected, tmp_path, fault, target, status, words):
    only = (
        "--only",
        "no-arguments,histogram",
        "--only",
        "*/many-groups",
        "--timeout",
        15 if fault == "hang" else 90,
    )
    checks = verify(*only, "--junit", tmp_path / "a.xml", code=1, **injected(fault, target))
    assert [check["status"] for check in checks.values()] == ["pass", status, "pass"]
    assert words in checks["algorithms/histogram"]["detail"]
    (failure,) = ElementTree.parse(tmp_path / "a.xml").iter("failure")
    assert (failure.get("type"), words in failure.text) == (status, True)


def test_sharing_that_an_injected_fault_advertises_and_the_driver_lacks(injected):
    check = verify("--only", "gl-sharing/trial", "--device", "3.0-rc2", code=1, **injected("advertise"))
    assert check["sharing/gl-sharing/trial"]["status"] == "crash"


@pytest.mark.parametrize(("kind", "status"), [("pthread", "pass"), ("basic", "wrong-result")])
def test_two_real_devices_that_overlap_and_two_that_take_turns(kind, status):
    if not any(map(quirks.is_bundled_pocl, devices.all_devices())):
        pytest.skip("this uses PoCL's wheel, whose `basic` devices run in the caller's thread")
    variables = {"POCL_DEVICES": f"{kind} {kind}", "POCL_MAX_PTHREAD_COUNT": 4}
    checks = verify("--only", "overlap", "--device", "3.0-rc2", code=int(status != "pass"), **variables)
    assert checks["devices/overlap"]["status"] == status


def test_with_no_gl_the_rest_still_runs(tmp_path):
    no_gl = {"__EGL_VENDOR_LIBRARY_FILENAMES": tmp_path / "none.json"}
    checks = verify("--only", "copy/cycles,simplegl/picture,vload3", "--display", "egl", code=4, **no_gl)
    assert [check["status"] for check in checks.values()] == ["skip", "skip", "pass"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("--only nothing", 2, "--list"),
        ("--max-memory lots", 2, "512M"),
        ("--timeout 0", 2, "--timeout"),
        ("--device voodoo", 2, "0: "),
        ("--scene teapot", 2, "teapot"),
        ("--scene nbody:load=absent.csv --only scenes/", 2, "absent.csv"),
        ("--junit absent/a.xml", 2, "does not exist"),
        ("--transport external-memory --device cpu", 4, "external-memory"),
    ],
)
def test_bad_input(arguments, code, words):
    assert_refused(interop("verify", *arguments.split()), code, words)


def test_no_opencl(tmp_path):
    assert_refused(interop("verify", OCL_ICD_VENDORS=tmp_path / "none.icd"), 4, "No OpenCL device")
