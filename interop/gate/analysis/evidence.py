"""What a pass means: the evidence that the verdicts `pass` and `improved` need.

The lists at the end of this file are all of it. Each entry is a function that yields an `Objection` where its
evidence is lacking or speaks against the driver. To ask for more evidence, add a function to one of them.

One more claim is settled earlier. A profile whose drivers are not those that the process loaded is never measured.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from interop.gate.analysis import commands, differences, kernels, metrics, pictures, steps, watched
from interop.gate.analysis.speed import Speed
from interop.gate.analysis.verdicts import Objection
from interop.gate.results.outcomes import Notice, Unit, Verdict
from interop.gate.results.run import Environment, Measurement, Run

_SIGNS_OF_NO_WORK = {
    Notice.BLANK: "the picture is blank",
    Notice.UNWRITTEN: "OpenCL wrote nothing to the shared objects",
}
_PRIVATE_PARAMETERS = {"command_digest", "command", "env"}  # no message shows their values


@dataclass(frozen=True)
class Evidence:
    """What is known of one scene under two drivers. The last four fields are filled in once it is timed."""

    old: Measurement
    new: Measurement
    old_environment: Environment = field(default_factory=Environment)  # of its run
    new_environment: Environment = field(default_factory=Environment)
    replays: kernels.Assessment = field(default_factory=kernels.Assessment)
    picture: pictures.PictureVerdict = pictures.NOT_COMPARED
    speed: Speed | None = None  # None if there are too few samples
    other_metrics: metrics.Assessment = field(default_factory=metrics.Assessment)

    @property
    def is_interlude(self) -> bool:
        """Return whether it is a short, earlier phase that cannot be timed under either driver, such as loading."""
        phase = self.new.phase
        if not phase or phase.number == phase.count:
            return False
        is_short = sum(turn.seconds for turn in phase.turns) < (self.new.watched_seconds or 0) / 2
        return is_short and all(
            {Notice.CAPPED, Notice.DISTURBED} & set(side.notices) for side in (self.old, self.new)
        )


def _lacking(reason: str) -> Objection:
    return Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)


def _same_machine(old: Run, new: Run) -> Iterator[Objection]:
    if old.machine.key != new.machine.key:
        yield _lacking(
            f"The runs are from different machines: {old.machine}; and {new.machine}. Measure both on one."
        )


def _earlier_driver_started(old: Run, new: Run) -> Iterator[Objection]:
    if old.failure:
        yield _lacking(f"There is nothing to compare with: {old.failure}")


def _same_display_and_gpu(evidence: Evidence) -> Iterator[Objection]:
    old, new = evidence.old_environment, evidence.new_environment
    if old.program != new.program:  # the two describe different processes
        return
    if old.display != new.display:
        yield _lacking(f"the displays differ ({old.display}, {new.display}). Measure both on one")
    if old.cl_gpu and new.cl_gpu not in ("", old.cl_gpu) and old.cl_gpu in new.cl_gpus:
        yield _lacking(f"the GPUs differ ({old.cl_device}, {new.cl_device}). Choose one with --device")


def failure_of(failed: Measurement) -> Objection:
    if Notice.UNCONFIRMED in failed.notices:
        return _lacking(failed.detail)
    return Objection(Verdict.BROKEN, f"{failed.status}: {failed.detail}")


def still_works(evidence: Evidence) -> Iterator[Objection]:
    old, new = evidence.old, evidence.new
    if new.failed:
        yield failure_of(new)
    if old.environment and new.environment:
        for loss in differences.breakages(old.environment, new.environment):
            yield Objection(Verdict.BROKEN, loss)
    new_notices = set(new.notices) - set(old.notices)
    if signs := [sign for notice, sign in _SIGNS_OF_NO_WORK.items() if notice in new_notices]:
        yield Objection(Verdict.BROKEN, f"the work did not really run: {' and '.join(signs)}")


def same_work(evidence: Evidence) -> Iterator[Objection]:
    old, new = evidence.old, evidence.new
    if old.workload != new.workload:
        first, second = old.workload.settings, new.workload.settings
        names = [name for name in first | second if first.get(name) != second.get(name)]
        how = "; ".join(f"{name} {first.get(name)} and {second.get(name)}" for name in names)
        if _PRIVATE_PARAMETERS & set(names):
            how = "the command, its variables or its folder"
        elif {"metric_digest", "printed_unit_digest"} & set(names):
            how = "the metric, or the unit that its number is printed in"
        yield _lacking(f"the workloads differ ({how}). Measure both with one workload")
    if old.inputs and new.inputs and old.inputs != new.inputs:
        yield _lacking(
            "the files that it loads differ, so the two sides did different work. Measure both with the same"
        )


def _work_was_recorded(evidence: Evidence) -> Iterator[Objection]:
    if steps.is_whole_run_of_release_1_1(evidence.old) != steps.is_whole_run_of_release_1_1(evidence.new):
        yield _lacking(
            "release 1.1.0 timed whole runs of this program, and did not record what work they did. "
            "Accept the baseline again, or measure both drivers again"
        )


def _same_kernels(evidence: Evidence) -> Iterator[Objection]:
    # Where no picture proves that the work was done, the kernels that were launched must.
    old, new = (
        {part.name for part in side.parts if part.kind == "kernel"} for side in (evidence.old, evidence.new)
    )
    is_whole = evidence.old.workload.unit != Unit.STEPS  # or else steps.py decides, once it is timed
    if (dropped := old - new) and is_whole and not pictures.were_taken(evidence.old):
        yield _lacking(
            f"it no longer launches the kernel {min(dropped)}, so the two sides did different work"
        )


def _earlier_work_ran(evidence: Evidence) -> Iterator[Objection]:
    if set(_SIGNS_OF_NO_WORK) <= set(evidence.old.notices):
        signs = " and ".join(_SIGNS_OF_NO_WORK.values())
        yield _lacking(f"the work did not really run in the earlier run: {signs}")


def _same_pictures(evidence: Evidence) -> Iterator[Objection]:
    if evidence.picture.fails:
        yield Objection(Verdict.BROKEN, evidence.picture.reason)
    elif evidence.picture.blocks_pass:
        yield _lacking(evidence.picture.reason)


def _kernels_agree_and_keep_their_speed(evidence: Evidence) -> Iterator[Objection]:
    yield from evidence.replays.objections()


def _outputs_agree_and_number_is_fine_enough(evidence: Evidence) -> Iterator[Objection]:
    yield from commands.objections(evidence.old, evidence.new, evidence.speed)


def _steps_match_and_keep_their_speed(evidence: Evidence) -> Iterator[Objection]:
    if evidence.speed:
        yield from steps.objections(evidence.speed, evidence.replays)


def _enough_samples(evidence: Evidence) -> Iterator[Objection]:
    if not evidence.speed:
        yield _lacking("measuring ended before it had enough samples")


def _same_draws_and_launches(evidence: Evidence) -> Iterator[Objection]:
    if evidence.speed and evidence.old.phase and evidence.new.phase:
        tolerance_percent = evidence.speed.rule.threshold_percent
        if difference := watched.difference_in_work(
            evidence.old.samples, evidence.new.samples, tolerance_percent
        ):
            yield _lacking(f"{difference}, so the two sides did different work")


def _probe_was_harmless(evidence: Evidence) -> Iterator[Objection]:
    if Notice.DISTURBED in (*evidence.old.notices, *evidence.new.notices):
        yield _lacking(
            "in the timed frames it does other work than when it runs freely. Leave its `clock` and `skip` to the "
            "gate, and accept a baseline again. If that does not help, judge a number that it prints with --metric"
        )


def _watch_shows_no_more(evidence: Evidence) -> Iterator[Objection]:
    if evidence.speed and evidence.is_interlude:
        yield from watched.objections(evidence.speed, timed_change_percent=0)
    elif evidence.speed and evidence.speed.verdict != Verdict.REGRESSED:
        yield from watched.objections(evidence.speed, evidence.speed.change_percent)


def _no_loss_despite_its_pace(evidence: Evidence) -> Iterator[Objection]:
    speed = evidence.speed
    if speed and speed.rule.verdict(speed.estimate) == Verdict.REGRESSED:
        yield _lacking(
            f"FPS fell by {-speed.change_percent:.1f}%, in frames that are capped or do not repeat"
        )


def _no_frame_cap(evidence: Evidence) -> Iterator[Objection]:
    if evidence.speed and evidence.speed.is_capped:
        yield _lacking("a vsync or frame cap set the pace, not the work. Turn it off, and measure again")


def _no_confounder(evidence: Evidence) -> Iterator[Objection]:
    if evidence.speed and (confounder := evidence.speed.decisive_confounder):
        yield Objection(Verdict.INCONCLUSIVE, f"{confounder.reason}. {confounder.advice}")


def _fps_within_threshold(evidence: Evidence) -> Iterator[Objection]:
    speed = evidence.speed
    if speed and not (speed.verdict.is_good or speed.is_capped or speed.decisive_confounder):
        yield Objection(speed.verdict, speed.reason)


def _metrics_within_limits(evidence: Evidence) -> Iterator[Objection]:
    yield from evidence.other_metrics.objections


# Without these, no scene is compared.
OF_THE_RUNS = (_same_machine, _earlier_driver_started)

# It was the same work, and it really ran. Without these, a scene is not timed, since no FPS could change its
# verdict. The first objection decides.
BEFORE_TIMING = (
    _same_display_and_gpu,
    still_works,
    _work_was_recorded,
    same_work,
    _earlier_work_ran,
)

# The worst of their objections decides.
AFTER_TIMING = (
    # It was the same work, and the program's real work. phases.py sees that every phase was timed.
    _same_kernels,
    _same_draws_and_launches,
    _probe_was_harmless,
    # It came out the same.
    _same_pictures,
    _kernels_agree_and_keep_their_speed,
    _outputs_agree_and_number_is_fine_enough,
    # Nothing else set the pace.
    _no_frame_cap,
    _no_confounder,
    # Nothing that was seen is left unexplained.
    _enough_samples,
    _fps_within_threshold,
    _steps_match_and_keep_their_speed,
    _metrics_within_limits,
    _watch_shows_no_more,
)

# These take the place of the last list for a logo or a loading screen, whose speed only the watch has seen.
OF_AN_INTERLUDE = (_same_pictures, _enough_samples, _no_loss_despite_its_pace, _watch_shows_no_more)
