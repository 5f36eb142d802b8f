import re
from xml.etree import ElementTree

import pytest

from interop.gate.verify import catalog
from interop.gate.verify.checks.fixture import MemoryLimits
from interop.gate.verify.checks.gl_fixture import Transports
from interop.gate.verify.messages import Checked, RunCheck, Setup
from interop.sharing.checks import Status
from interop.sharing.cl import devices, quirks
from interop.sharing.transports.names import TRANSPORT_NAMES
from interop.sharing.transports.registry import TRANSPORTS
from interop.system.workers import Worker
from tests.commands import assert_refused, interop, interop_json

pytestmark = pytest.mark.slow


def verify(*arguments, code=0, **variables):
    return {
        check["name"]: check for check in interop_json("verify", *arguments, code=code, **variables)["checks"]
    }


def named(checks, *statuses):
    return {name for name, check in checks.items() if check["status"] in statuses}


def system_pocl(why):
    """The option that chooses it. PoCL's wheel will not do: it compiles nothing on a CPU newer than its LLVM."""
    for device in devices.all_devices():
        if device.platform.name == "Portable Computing Language" and not quirks.is_bundled_pocl(device):
            return "--device", f"{device.platform.name} {device.driver_version}"
    pytest.skip(f"this needs the system's PoCL, {why}")


def test_every_transport_is_surveyed():
    assert tuple(TRANSPORTS) == TRANSPORT_NAMES


def test_the_real_driver_passes(tmp_path):
    checks = verify("--junit", tmp_path / "a.xml", "--max-memory", "64M")
    assert list(checks) == interop_json("verify", "--list")["names"]
    assert named(checks, "pass", "skip") == set(checks)
    assert {name.split("/")[0] for name in named(checks, "skip")} <= {"sharing", "images", "devices", "extra"}
    assert {name for name in checks if name.startswith("sharing/copy/")} <= named(checks, "pass")
    assert "64 MiB" in checks["resources/allocation"]["detail"]
    cases = ElementTree.parse(tmp_path / "a.xml").findall("testsuite/testcase")
    assert {f"{case.get('classname')}/{case.get('name')}" for case in cases if len(case) == 0} == named(
        checks, "pass"
    )


def test_every_check_fails_when_an_injected_fault_drops_all_work(injected):
    """All in one worker, since the command starts a new one after each failure. Dropped work spoils none."""
    setup = Setup(
        device_index=devices.all_devices().index(devices.candidates(None)[0]),
        transports=Transports({"copy": "egl"}, for_textures=["copy"], best="copy", best_for_textures="copy"),
        limits=MemoryLimits(largest_bytes=2**24, free_host_bytes=2**30),
        users_scenes=[],
    )
    variables = {name: str(value) for name, value in injected("drop").items() if value is not None}
    statuses = {}
    with Worker(
        "interop.gate.verify.worker", setup, {**variables, "POCL_DEVICES": "pthread pthread"}
    ) as worker:
        for name in catalog.checks(["copy"], []):
            worker.tell(RunCheck(name))
            statuses[name] = worker.reply(120, Checked).status
    assert {name for name, status in statuses.items() if not status.failed} <= {"devices/overlap"}
    assert Status.PASS not in statuses.values()
    assert {statuses[name] for name in statuses if not name.startswith(("scenes/", "devices/"))} == {
        Status.WRONG_RESULT
    }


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
    pocl = system_pocl("which has no gl-sharing")
    if not re.search(r" [3-6]\.", pocl[1]):
        pytest.skip("only PoCL 3 to 6 is known to end the process at the first shared buffer")
    check = verify("--only", "gl-sharing/trial", *pocl, code=1, **injected("advertise"))
    assert check["sharing/gl-sharing/trial"]["status"] == "crash"


@pytest.mark.parametrize(("kind", "status"), [("pthread", "pass"), ("basic", "wrong-result")])
def test_two_real_devices_that_overlap_and_two_that_take_turns(kind, status):
    pocl = system_pocl("whose `basic` devices run in the caller's thread")
    variables = {"POCL_DEVICES": f"{kind} {kind}", "POCL_MAX_PTHREAD_COUNT": 4}
    checks = verify("--only", "overlap", *pocl, code=int(status != "pass"), **variables)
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
    ],
)
def test_bad_input(arguments, code, words):
    assert_refused(interop("verify", *arguments.split()), code, words)


def test_a_transport_that_the_driver_lacks_is_refused():
    transport = "external-memory" if quirks.is_cpu(devices.candidates(None)[0]) else "mapped"
    assert_refused(interop("verify", "--transport", transport), 4, transport)


def test_no_opencl(tmp_path):
    assert_refused(
        interop("verify", OCL_ICD_VENDORS=tmp_path / "none.icd", OCL_ICD_FILENAMES=None),
        4,
        "No OpenCL device",
    )
