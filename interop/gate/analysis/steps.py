"""What a verdict on a program that never swaps needs beside its time: its kernels, repeated steps and compiling."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import replace

from interop.gate.analysis import confounders, drift, kernels, same_steps, verdicts
from interop.gate.analysis.speed import Speed
from interop.gate.analysis.verdicts import Estimate, Objection
from interop.gate.analysis.wording import interval, number
from interop.gate.results.outcomes import Unit, Verdict
from interop.gate.results.run import Environment, Measurement

_MAX_UNMATCHED_SHARE = 0.1  # of the time, past which the kernels' replays must stand in for it
_MIN_REPLAYED_SHARE = 0.8  # of all kernels' time
_MAX_DROPPED_SHARE = 0.25
_MIN_REPEATED_SHARE = 0.1  # of the time, from which the repeated steps are judged by themselves
_SLOWER_BUILD, _SLOWER_BUILD_ON_A_BUSY_MACHINE, _MIN_BUILD_LOSS_MS = 1.5, 1.3, 100


def is_whole_run_of_release_1_1(measurement: Measurement) -> bool:
    """Return whether it was timed as a whole with no record of its work, which may have tuned itself."""
    return measurement.workload.parameters.get("frame") == "a whole run"


def hide_their_speed(before: Measurement, after: Measurement) -> bool:
    """Return whether two runs did such different steps that their rates say nothing of the drivers."""
    return _is_tuned(same_steps.of([before], [after]))


def _is_tuned(basis: same_steps.Basis) -> bool:
    return basis.assumed_share > _MAX_UNMATCHED_SHARE


def rests_on_replays(speed: Speed) -> bool:
    return speed.basis.unmatched_share > _MAX_UNMATCHED_SHARE


def _replayed(replays: kernels.Assessment) -> list[tuple[float, Speed]]:
    """Return each timed kernel's share of their time and its speed, or nothing if they leave too much out."""
    timed = [(pair.total_ms[0], pair.speed) for pair in replays.pairs if pair.speed]
    timed_ms, all_ms = sum(ms for ms, _ in timed), sum(pair.total_ms[0] for pair in replays.pairs)
    if not timed_ms or timed_ms < _MIN_REPLAYED_SHARE * all_ms:
        return []
    return [(ms / timed_ms, speed) for ms, speed in timed]


def with_replays(speed: Speed | None, replays: kernels.Assessment) -> Speed | None:
    """Return the speed, with the steps that the sides did differently taken to change as the kernels did."""
    if not (speed and _is_tuned(speed.basis) and (replayed := _replayed(replays))):
        return speed
    own, share = speed.estimate, speed.basis.assumed_share
    added = [share * weight * math.exp(-kernel.estimate.mean) for weight, kernel in replayed]
    times_as_long = max(math.exp(-own.mean) - share, 0) + sum(added)
    # One pair of processes replays all kernels, so their errors add up.
    error = sum(part * kernel.estimate.error for part, (_, kernel) in zip(added, replayed, strict=True))
    _, largest = max(replayed, key=lambda found: found[0])
    estimate = Estimate(
        -math.log(times_as_long),
        math.hypot(own.error * math.exp(-own.mean), error) / times_as_long,
        min(own.degrees_of_freedom, largest.estimate.degrees_of_freedom),
        own.widest_margin + largest.estimate.widest_margin,
    )
    return replace(
        speed, estimate=estimate, confounders=_shifted(largest, estimate) or _shifted(speed, estimate)
    )


def _shifted(speed: Speed, estimate: Estimate) -> list[confounders.Confounder]:
    """Return the speed's confounders for another estimate, which each would move as far."""

    def moved(alternative: Estimate) -> Estimate:
        mean = estimate.mean + alternative.mean - speed.estimate.mean
        return replace(estimate, mean=mean, error=estimate.error if alternative.error else 0)

    return [replace(found, alternatives=list(map(moved, found.alternatives))) for found in speed.confounders]


def repeated(speed: Speed | None) -> Speed | None:
    """Return the speed of the repeated steps alone, if they show a loss that the program's start has hidden."""
    if not speed or not speed.basis.repeated or speed.change_percent < -speed.rule.threshold_percent:
        return None
    old, new = ([drift.log_fps(repeat) for repeat in side] for side in speed.basis.repeated)
    if speed.drift:
        estimate = verdicts.unpaired(old, new, speed.drift.deviation)
    else:
        estimate = verdicts.paired([after - before for before, after in zip(old[0], new[0], strict=False)])
    fps_before = math.exp(statistics.fmean(map(statistics.fmean, old)))
    alone = replace(speed, fps_before=fps_before, estimate=estimate, confounders=_shifted(speed, estimate))
    has_real_share = speed.fps_after / alone.fps_after >= _MIN_REPEATED_SHARE
    return alone if has_real_share and alone.change_percent < -speed.rule.threshold_percent else None


def objections(speed: Speed, replays: kernels.Assessment) -> Iterator[Objection]:
    if rests_on_replays(speed) and not _replayed(replays):
        reason = (
            f"{_difference(speed)}, and its kernels could not be replayed in their place. "
            "Fix its sizes, or judge the number that it prints with --metric"
        )
        yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)
    elif _is_tuned(speed.basis) and 100 / speed.basis.step_growth < 100 - speed.rule.threshold_percent:
        reason = (
            f"the later side always did other launches, which take {number(speed.basis.step_growth)} times as "
            "long, and it is not known whether they do more. Judge the number that it prints with --metric"
        )
        yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)
    if dropped := _dropped_kernel(speed.before[-1], speed.after[-1]):
        reason = f"it no longer launches the kernel {dropped}, or did not get that far, so the work differs"
        yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)
    if alone := repeated(speed):
        count = speed.before[-1].samples[0].frames
        reason = (
            f"the steps that it repeats went from {number(1000 * count / alone.fps_before)} to "
            f"{number(1000 * count / alone.fps_after)} ms in all, so their speed fell by {-alone.change_percent:.1f}% "
            f"(99% interval {interval(alone.interval_percent)})"
        )
        if alone.verdict == Verdict.REGRESSED:
            yield Objection(Verdict.REGRESSED, f"{reason}, which the rest of its time hides")
        else:
            yield Objection(
                Verdict.INCONCLUSIVE, f"{reason}, so a loss in them is neither shown nor ruled out"
            )


def _dropped_kernel(old: Measurement, new: Measurement) -> str:
    """Return the longest of the kernels that only the earlier side launched, if they took much of its time.

    Where a run is cut short, either side may get a little further than the other.
    """
    if old.workload.unit != Unit.STEPS:
        return ""
    launched = {part.name for part in new.parts if part.kind == "kernel"}
    dropped = [part for part in old.parts if part.kind == "kernel" and part.name not in launched]
    if sum(part.ms for part in dropped) <= _MAX_DROPPED_SHARE * sum(part.ms for part in old.parts):
        return ""
    return max(dropped, key=lambda part: part.ms).name


def _difference(speed: Speed) -> str:
    why = ", as a program does that tunes itself" if _is_tuned(speed.basis) else ""
    return f"the runs did different launches for {speed.basis.unmatched_share:.0%} of the time{why}"


def remarks(speed: Speed, replays: kernels.Assessment) -> Iterator[str]:
    if _is_tuned(speed.basis) and _replayed(replays):
        yield f"{_difference(speed)}, so that part is judged by replaying the earlier side's launches"
    elif rests_on_replays(speed) and _replayed(replays):
        yield _difference(speed)
    yield from _slower_builds(speed.before[-1], speed.after[-1])


def _slower_builds(old: Measurement, new: Measurement) -> Iterator[str]:
    """Name the programs that take much longer to compile. Each was timed once, so only a wide gap counts."""
    is_busy = confounders.busy_share([old, new], new.environment or Environment())
    slower = [
        (after.wall_ms - before.wall_ms, name, before, after)
        for name, before in old.cold_builds.items()
        if (after := new.cold_builds.get(name))
        and after.wall_ms > max(_SLOWER_BUILD * before.wall_ms, before.wall_ms + _MIN_BUILD_LOSS_MS)
        and (not is_busy or after.cpu_ms > _SLOWER_BUILD_ON_A_BUSY_MACHINE * before.cpu_ms)
    ]
    if slower:
        (_, name, before, after), *others = sorted(slower, reverse=True)
        more = f". Slower to compile too: {'; '.join(other[1] for other in others[:3])}" if others else ""
        more += f"; and {len(others) - 3} more" if len(others) > 3 else ""
        yield (
            f"with empty caches, compiling the program of {name} went from {number(before.wall_ms)} to "
            f"{number(after.wall_ms)} ms{more}"
        )
