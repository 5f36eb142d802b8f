import re
from xml.etree import ElementTree

import pytest

from interop.gate.verify import catalog, runner
from interop.gate.verify.messages import CheckCall, Checked
from interop.sharing.bridge import TRANSPORTS
from interop.sharing.checks import Status
from interop.sharing.choices import TRANSPORT_NAMES
from interop.sharing.cl import devices, quirks
from interop.system.workers import Worker
from tests import commands
from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused

slow = pytest.mark.slow
HISTOGRAM = CheckCall("algorithms", "histogram")


def as_text(variables):
    return {name: value and str(value) for name, value in variables.items()}


def verify(only, variables=None, **options):
    """Return the results by name, as the gate gets them."""
    results = runner.verify(
        runner.Options(only=only.split(","), variables=as_text(variables or {}), **options)
    )
    return {result.name: result for result in results}


def in_one_worker(setup, calls, variables):
    """Return each check's reply. The runner would start a new worker after each failure."""
    with Worker("interop.gate.verify.worker", setup, as_text(variables)) as worker:
        for call in calls:
            worker.send(call)
        return [worker.receive(Checked, 120) for _ in calls]


def named(checks, *statuses):
    return {name for name, check in checks.items() if check["status"] in statuses}


def system_pocl(why):
    """Return its name. PoCL's wheel will not do: it compiles nothing on a CPU newer than its LLVM."""
    for device in devices.all_devices():
        if device.platform.name == "Portable Computing Language" and not quirks.is_bundled_pocl(device):
            return f"{device.platform.name} {device.driver_version}"
    pytest.skip(f"this needs the system's PoCL, {why}")


def test_every_transport_is_surveyed():
    assert tuple(TRANSPORTS) == TRANSPORT_NAMES


def test_the_runner_imports_no_gpu_package():
    source = "import sys, interop.gate.verify.runner; print({'pyopencl', 'moderngl'} & set(sys.modules))"
    assert commands.python(source).stdout == "set()\n"


@slow
def test_the_real_driver_passes(tmp_path):
    report = interop_json("verify", "--junit", tmp_path / "a.xml", "--max-memory", "64M")
    checks = {check["name"]: check for check in report["checks"]}
    assert list(checks) == interop_json("verify", "--list")["names"]
    assert named(checks, "pass", "skip") == set(checks)
    assert {name.split("/")[0] for name in named(checks, "skip")} <= {"sharing", "images", "devices", "extra"}
    assert {name for name in checks if name.startswith("sharing/copy/")} <= named(checks, "pass")
    assert "64 MiB" in checks["resources/allocation"]["detail"]
    cases = ElementTree.parse(tmp_path / "a.xml").findall("testsuite/testcase")
    passed = {f"{case.get('classname')}/{case.get('name')}" for case in cases if len(case) == 0}
    assert passed == named(checks, "pass")


@slow
def test_every_check_fails_when_an_injected_fault_drops_all_work(setup, injected):
    calls = catalog.checks(["copy"])
    replies = in_one_worker(setup, calls.values(), {**injected("drop"), "POCL_DEVICES": "pthread pthread"})
    statuses = {name: reply.status for name, reply in zip(calls, replies, strict=True)}
    assert {name for name, status in statuses.items() if not status.failed} <= {"devices/overlap"}
    assert Status.PASS not in statuses.values()
    of_kernels = {statuses[name] for name in statuses if not name.startswith(("scenes/", "devices/"))}
    assert of_kernels == {Status.WRONG_RESULT}


@slow
@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("corrupt", "wrong-result", "1 of 256 values are wrong: [0] is 1061109567, not"),
        ("resources", "out-of-resources", "OUT_OF_RESOURCES"),
        ("error", "error", "INVALID_OPERATION"),
        ("build", "build-error", "injected by the fault layer"),
    ],
)
def test_an_injected_fault_gets_its_status(setup, injected, fault, status, words):
    calls = [HISTOGRAM, CheckCall("algorithms", "of_a_later_release")]
    faulty, unknown = in_one_worker(setup, calls, injected(fault, "histogram"))
    assert (faulty.status, unknown.status) == (status, Status.SKIP)
    assert words in faulty.detail


@slow
def test_an_injected_crash_costs_one_check(injected, tmp_path):
    arguments = "--only", "no-arguments,histogram", "--only", "*/many-groups", "--junit", tmp_path / "a.xml"
    checks = commands.interop_json("verify", *arguments, code=1, **injected("crash", "histogram"))["checks"]
    assert [check["status"] for check in checks] == ["pass", "crash", "pass"]
    assert "Segmentation fault" in checks[1]["detail"]
    (failure,) = ElementTree.parse(tmp_path / "a.xml").iter("failure")
    assert (failure.get("type"), "Segmentation fault" in failure.text) == ("crash", True)


@slow
def test_an_injected_hang_costs_one_check(injected, monkeypatch):
    def impatient(worker, name, call, limit_seconds, real=runner._run_check):
        return real(worker, name, call, 1 if call == HISTOGRAM else limit_seconds)

    monkeypatch.setattr(runner, "_run_check", impatient)
    _, hung, after = verify("no-arguments,histogram,many-groups", injected("hang", "histogram")).values()
    assert (hung.status, hung.detail, after.status) == (Status.TIMEOUT, "No answer in 1 s.", Status.PASS)


@slow
def test_a_trial_is_made_afresh_unless_the_caller_has_a_cache(injected, tmp_path, monkeypatch):
    def trial(variables):
        (result,) = verify("copy/trial", variables, transport="copy", display="egl").values()
        return result.status

    assert trial({"INTEROP_CACHE_DIR": tmp_path}) is Status.PASS
    (cached,) = tmp_path.glob("trials/*.json")
    cached.write_text('{"buffers": "made up", "textures": "", "status": "crash"}')
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(tmp_path))
    assert (trial({"INTEROP_CACHE_DIR": tmp_path}), trial({})) == (Status.CRASH, Status.PASS)


@slow
def test_sharing_that_an_injected_fault_advertises_and_the_driver_lacks(injected):
    pocl = system_pocl("which has no gl-sharing")
    if not re.search(r" [3-6]\.", pocl):
        pytest.skip("only PoCL 3 to 6 is known to end the process at the first shared buffer")
    results = verify("gl-sharing/trial", injected("advertise"), device=pocl, transport="gl-sharing")
    assert results["sharing/gl-sharing/trial"].status is Status.CRASH


@slow
@pytest.mark.parametrize(("kind", "status"), [("pthread", "pass"), ("basic", "wrong-result")])
def test_two_real_devices_that_overlap_and_two_that_take_turns(kind, status):
    pocl = system_pocl("whose `basic` devices run in the caller's thread")
    results = verify("overlap", {"POCL_DEVICES": f"{kind} {kind}", "POCL_MAX_PTHREAD_COUNT": 4}, device=pocl)
    assert results["devices/overlap"].status == status


@slow
def test_with_no_gl_the_rest_still_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none.json"))
    done = interop("verify", "--only", "copy/cycles,simplegl/picture,vload3", "--display", "egl")
    assert_refused(done, 4, "No OpenGL")
    assert "2 skip, 1 pass" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--only nothing", "--list"),
        ("--max-memory lots", "512M"),
        ("--timeout 0", "--timeout"),
        ("--scene teapot", "teapot"),
        ("--junit absent/a.xml", "does not exist"),
        ("--archive a.tar", ".zip"),
        pytest.param("--device voodoo", "0: ", marks=slow),
        pytest.param(
            "--scene nbody:load=absent.csv --only scenes/ --transport copy", "absent.csv", marks=slow
        ),
    ],
)
def test_bad_input(arguments, words):
    assert_refused(interop("verify", *arguments.split()), 2, words)


@slow
def test_a_transport_that_the_driver_lacks_is_refused():
    transport = "external-memory" if quirks.is_cpu(devices.candidates(None)[0]) else "mapped"
    assert_refused(interop("verify", "--transport", transport), 4, transport)


@slow
def test_with_no_opencl_the_gate_gets_a_failed_check(tmp_path):
    (result,) = verify(
        "vload3", {"OCL_ICD_VENDORS": tmp_path / "none.icd", "OCL_ICD_FILENAMES": None}
    ).values()
    assert (result.name, result.status) == ("verify", Status.ERROR)
    assert "No OpenCL device" in result.detail
