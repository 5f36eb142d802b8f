import pytest
from msgspec.structs import replace

from interop.gate.analysis import bisection, history
from interop.gate.analysis.comparison import compare
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import CheckResult, Machine, Part, Sample
from interop.gate.targets.catalog import inputs_of
from interop.sharing.checks import Status
from tests.runs import ON_CPU, ON_GPU, run, scene

FRAME = {"acquire": 0.05, "compute": 0.1, "release": 0.15, "draw": 0.7}


def one(before, after, **options):
    return compare([run(before)], [run(after, hours=5)], **options)


@pytest.mark.parametrize(
    ("fps", "verdict"),
    [(1000, "pass"), (960, "pass"), (900, "inconclusive"), (450, "regressed"), (2000, "improved")],
)
def test_stored_runs_are_judged_allowing_for_drift(fps, verdict):
    found = one(scene(1000), scene(fps))
    (only,) = found.scenes
    assert (found.verdict, only.threshold_percent) == (verdict, 10.5)
    assert only.change_percent == pytest.approx(fps / 10 - 100)
    assert only.interval_percent[0] < only.change_percent < only.interval_percent[1]
    assert f"{abs(only.change_percent):.1f}%" in found.reason
    assert ("99% interval" in found.reason) == (verdict != "pass")


def test_pairs_resolve_what_stored_runs_cannot_and_a_given_threshold_is_never_widened():
    wander = [1000, 800, 1200, 900, 1100, 1000]
    sides = scene(wander), scene([fps * (0.97 + index / 2000) for index, fps in enumerate(wander)])
    assert compare(*([run(side, pairing="x")] for side in sides), threshold_percent=2).verdict == "regressed"
    stored = one(*sides, threshold_percent=2)
    assert (stored.verdict, stored.scenes[0].threshold_percent) == ("inconclusive", 2)


def test_the_worst_scene_decides():
    before = run(scene(name="a"), scene(name="b"), scene(name="c"))
    after = run(scene(2000, "a"), scene(900, "b"), scene(name="c"))
    assert compare([before], [after]).verdict == "inconclusive"
    assert compare([before], [after], only=["a", "c"]).verdict == "improved"
    assert compare([before], [after], only=["a", "d"]).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("slow_sweep", "finding", "words"),
    [
        (
            lambda size: 0.05 + size / 3.33e6,
            "copy",
            "grows with buffer size at 3.3 GB/s, so the driver now copies",
        ),
        (lambda size: 1.31, "wait", "1.26 ms at every buffer size"),
        (lambda size: 0.68 + size / 6.66e6, "copy-and-wait", "both waits and copies"),
        (lambda size: 0.05, "not-reproduced", "The evidence is mixed"),
    ],
)
def test_a_sweep_tells_a_copy_from_a_wait(slow_sweep, finding, words):
    before = scene(1000, stage_ms=FRAME, sweep=lambda size: 0.05)
    after = scene(427, stage_ms=FRAME | {"acquire": 1.31, "draw": 0.78}, sweep=slow_sweep)
    cause = one(before, after).scenes[0].cause
    assert (cause.stage, cause.finding) == ("acquire", finding)
    assert "acquire went from 0.05 to 1.31 ms, 94% of the loss" in cause.summary
    assert words in cause.summary
    assert one(after, before).scenes[0].cause.finding == finding


@pytest.mark.parametrize(
    ("changed", "alone_ms", "mixed"),
    [
        ({"draw": 1.7}, 1.7, False),
        ({"draw": 1.7}, 0.7, True),
        ({"draw": 1.25, "compute": 0.55}, 1.25, True),
        ({}, 0.7, True),
    ],
)
def test_mixed_evidence_is_called_mixed(changed, alone_ms, mixed):
    before = scene(1000, stage_ms=FRAME, alone_ms={"draw": 0.7})
    cause = one(before, scene(500, stage_ms=FRAME | changed, alone_ms={"draw": alone_ms})).scenes[0].cause
    assert cause.mixed == ("mixed" in cause.summary) == mixed
    assert cause.stage == ("draw" if changed else None)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"environment": replace(ON_GPU, transport="copy")}, "zero-copy was lost"),
        ({"environment": replace(ON_GPU, cl_gpu="", cl_gpus=[], cl_device="A CPU")}, "has vanished"),
        (
            {"environment": replace(ON_GPU, cl_gpu="Intel 0000:00:02.0", cl_gpus=["Intel 0000:00:02.0"])},
            "has vanished",
        ),
        ({"environment": replace(ON_GPU, gl_gpu="", gl_renderer="llvmpipe")}, "to software"),
        ({"failure": "no device", "scenes": []}, "no device"),
        ({"checks": [CheckResult("sharing/copy/cycles", Status.CRASH)]}, "sharing/copy/cycles"),
        ({"scenes": [scene(2000, status=Status.WRONG_RESULT, detail="bad")]}, "wrong-result"),
        ({"scenes": [scene(2000, notices=["unwritten"])]}, "did not really run"),
    ],
)
def test_what_worked_and_no_longer_does_is_broken_however_fast(changes, words):
    found = compare([run()], [replace(run(scene(2000)), **changes)])
    assert found.verdict == "broken"
    assert words in found.reason


def test_what_already_failed_is_listed_and_does_not_fail_the_gate():
    sides = [
        [run(scene(), scene(name="bad", status=Status.CRASH), checks=[CheckResult("a/b", Status.ERROR)])]
        for _ in range(2)
    ]
    found = compare(*sides)
    assert found.verdict == "pass"
    assert (
        [line.partition(":")[0] for line in found.known_failures]
        == found.known_failure_names
        == ["a/b", "bad"]
    )
    assert "Not judged, since it failed before: a/b, bad." in found.reason


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"machine": Machine("Another CPU", 8)}, "different machines"),
        ({"environment": replace(ON_GPU, display="egl")}, "displays differ"),
        (
            {"scenes": [scene(400, workload=replace(scene().workload, parameters={"mesh": 9}))]},
            "mesh 512 and 9",
        ),
        ({"scenes": [scene(400, workload=replace(scene().workload, version=2))]}, "version 1 and 2"),
        ({"scenes": [scene(400, "other")]}, "no working scene in common"),
        ({"scenes": [scene(60, notices=["capped"])]}, "vsync"),
        ({"scenes": [scene(600, sample={"others_share": 0.6})]}, "busy"),
    ],
)
def test_there_is_no_verdict_on_the_wrong_thing(changes, words):
    found = compare([run()], [replace(run(scene(400)), **changes)])
    assert found.verdict == "inconclusive"
    assert words in found.reason


def test_a_doubt_never_rescales_fps_nor_hides_what_it_cannot_explain():
    slower_machine = one(scene(1000, sample={"control_ms": 1}), scene(700, sample={"control_ms": 1.4}))
    assert slower_machine.verdict == "inconclusive"
    assert slower_machine.scenes[0].fps_after == pytest.approx(700)
    assert one(scene(1000), scene(20, sample={"others_share": 0.6})).verdict == "regressed"
    assert one(scene(1000, sample={"others_share": 0.6}), scene(1000)).verdict == "inconclusive"


def test_a_named_machine_never_pools_cpu_models():
    assert Machine("A", 2, name="ci").key == Machine("A", 4, name="ci").key != Machine("B", 2, name="ci").key


@pytest.mark.parametrize(
    ("truth", "verdict", "first_bad", "in_order"),
    [
        ("ppprrrrr", "regressed", 3, True),
        ("pb", "broken", 1, True),
        ("pppp", "pass", None, True),
        ("pprpp", "regressed", 2, False),
        ("prpprrr", "regressed", 1, False),
        ("ppirr", "regressed", 3, True),
        ("ppi", "inconclusive", None, True),
    ],
)
def test_bisection(truth, verdict, first_bad, in_order):
    words = {"p": "pass", "r": "regressed", "b": "broken", "i": "inconclusive"}
    names = [str(index) for index in range(len(truth))]
    found = bisection.search(
        names, lambda name: Verdict(words[truth[int(name)]]), lambda name: truth[int(name)] in "rb"
    )
    assert (found.verdict, found.first_bad, found.in_order) == (
        verdict,
        first_bad and str(first_bad),
        in_order,
    )
    assert ("order does not explain" in found.reason) != in_order
    assert ("could not be judged" in found.reason) == ("i" in truth)


def test_bisection_judges_few():
    judged = []

    def judge(name):
        judged.append(name)
        return Verdict.REGRESSED if int(name) >= 21 else Verdict.PASS

    assert bisection.search([*map(str, range(64))], judge, lambda name: int(name) >= 21).first_bad == "21"
    assert len(judged) <= 7


def test_a_run_with_another_transport_is_no_repeat():
    copied = run(scene(200), environment=replace(ON_GPU, transport="copy"))
    assert compare([copied, run(hours=1)], [run(scene(450), hours=2)]).scenes[
        0
    ].change_percent == pytest.approx(-55)


@pytest.mark.parametrize(("fps", "verdict"), [(990, "pass"), (930, "inconclusive"), (870, "regressed")])
def test_a_load_on_both_sides_can_hide_a_loss_but_makes_none(fps, verdict):
    old, new = (
        run(scene(side, sample={"others_share": 0.4}), pairing="live", environment=ON_CPU)
        for side in (1000, fps)
    )
    assert compare([old], [new], 10).verdict == verdict


def test_a_gain_over_a_busy_baseline_never_fails_the_gate():
    busy = scene(1000, sample={"others_share": 0.55})
    assert {one(busy, scene(fps)).verdict for fps in range(3400, 6000, 100)} == {"pass", "improved"}


def test_each_scene_of_a_baseline_is_named_with_the_driver_it_was_accepted_under():
    baseline = [run(scene(name="a"), label="1"), run(scene(name="b"), label="2")]
    assert compare(baseline, [run(scene(400, "a"), scene(name="b"), label="2")]).before == "1"


def test_a_plain_loss_is_never_lost_in_doubt():
    busy = {"others_share": 0.55}
    found = one(scene([1100, 3600], sample=busy), scene([15.9, 16.1], sample=busy))
    assert found.verdict == "regressed"
    assert found.scenes[0].interval_percent[1] < -90
    pairs = scene([1000, 2000, 600], sample=busy), scene([16, 16, 16], sample=busy)
    assert compare(*([run(side, pairing="x")] for side in pairs)).verdict == "regressed"
    assert one(scene(60, notices=["capped"]), scene(16)).verdict == "regressed"
    assert one(scene(60, notices=["capped"]), scene(60)).verdict == "inconclusive"


def test_a_verification_that_never_finished_excuses_no_later_one():
    sides = ([run(checks=[CheckResult("verify", Status.ERROR, "It crashed")])] for _ in range(2))
    assert compare(*sides).verdict == "broken"


def sampled(frame_ms, label, hours):
    sample = Sample(len(frame_ms), sum(frame_ms) / 1000, frame_ms=frame_ms)
    return run(scene(samples=[sample], notices=["sampled"]), label=label, hours=hours, source="MangoHud")


@pytest.mark.parametrize(
    ("before_ms", "after_ms", "verdict"),
    [
        ([16] * 50, [4] * 41 + [36] * 9, "inconclusive"),  # frames of 4 and 36 ms by turns: truly 20% slower
        ([4] * 41 + [36] * 9, [16] * 50, "inconclusive"),
        ([15.9, 16.1] * 25, [15.9, 16.1] * 25, "pass"),
        ([4, 6] * 25, [16, 24] * 25, "regressed"),
    ],
)
def test_a_sampled_log_gives_only_verdicts_that_its_samples_support(before_ms, after_ms, verdict):
    before, after = sampled(before_ms, "1", 0), sampled(after_ms, "2", 1)
    assert compare([before], [after]).verdict == verdict
    assert len(list(history.build([before, after]).changes())) == (verdict == "regressed")


def test_a_built_in_scene_whose_work_a_release_has_changed_is_checked_and_leaves_the_others_to_gate():
    old = scene(name="nbody")
    new = scene(5000, "nbody", workload=replace(old.workload, version=2))

    def compared(*scenes):
        names = [measured.name for measured in scenes]
        return compare([run(old, scene())], [run(*scenes, hours=5)], only=names)

    passed, alone = compared(new, scene()), compared(new)
    assert (passed.verdict, [result.scene for result in passed.scenes]) == ("pass", ["wave"])
    assert alone.verdict == "inconclusive"
    for found in (passed, alone):
        assert "nbody: checked but not compared" in found.reason
        assert "--accept" in found.reason
    assert compared(new, scene(400)).verdict == "regressed"
    assert compared(replace(new, status=Status.WRONG_RESULT), scene()).verdict == "broken"
    resized = replace(new, workload=replace(new.workload, size=(8, 8)))
    assert compared(resized, scene()).verdict == "inconclusive"


def test_a_program_that_was_accepted_later_does_not_hide_the_loss_of_sharing():
    of_a_program = run(scene(name="game"), hours=1, environment=replace(ON_GPU, program="game", transport=""))
    copying = run(hours=5, environment=replace(ON_GPU, transport="copy"))
    assert compare([run(), of_a_program], [copying], only=["wave"]).verdict == "broken"


def test_a_failure_of_the_earlier_driver_after_some_pairs_is_no_known_fault():
    before = replace(run(scene(), scene(name="late", status=Status.TIMEOUT)), pairing="p")
    after = replace(run(scene(), scene(400, name="late")), pairing="p")
    verdicts = {found.scene: found.verdict for found in compare([before], [after]).scenes}
    assert verdicts["late"] == "inconclusive"


def test_a_program_that_failed_before_keeps_the_rest_from_passing():
    failed = scene(name="game", spec="program:game", status=Status.CRASH, samples=[])
    assert compare([run(scene(), failed)], [run(scene(), failed, hours=5)]).verdict == "inconclusive"


def test_work_without_pictures_that_drops_a_kernel_has_not_improved():
    def whole_run(fps, *kernels):
        parts = [Part("kernel", name, stage="compute", ms=1, count=1) for name in kernels]
        return scene(fps, parts=parts)

    assert one(whole_run(10, "a", "b"), whole_run(20, "a", "b")).verdict == "improved"
    found = one(whole_run(10, "a", "b"), whole_run(20, "a"))
    assert (found.verdict, "kernel b" in found.reason) == ("inconclusive", True)


def test_a_frame_cap_is_more_than_noise():
    assert one(scene(1000), scene(900)).scenes[0].is_complete
    assert not one(scene(1000), scene(900, notices=["capped"])).scenes[0].is_complete


def test_two_files_of_one_name_are_different_work(tmp_path):
    def loading(folder, text):
        path = tmp_path / folder / "a.csv"
        path.parent.mkdir()
        path.write_text(text)
        return run(scene(inputs=inputs_of(f"nbody:load={path},seed=1")))

    small, copy, big = loading("small", "1"), loading("copy", "1"), loading("big", "1 2")
    assert [compare([small], [other]).verdict for other in (copy, big, run())] == [
        "pass",
        "inconclusive",
        "pass",
    ]
