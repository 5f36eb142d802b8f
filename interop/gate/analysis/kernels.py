"""The verdict on each kernel of a program, from its replays under two drivers, and what that means for the program."""

import dataclasses
import statistics
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec import structs

from interop.gate.analysis import drift
from interop.gate.analysis.causes import Cause, Finding
from interop.gate.analysis.compilers import Compilers
from interop.gate.analysis.culprits import Culprit
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.speed import Speed, from_pairs
from interop.gate.analysis.verdicts import Objection
from interop.gate.analysis.wording import number
from interop.gate.results.kernels import Kernel, Replayed
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Environment, Measurement, Sample, Workload

# It compares two sides' samples, and is told how many kernels share the error rates.
SpeedOf = Callable[[Measurement, Measurement, int], Speed | None]

_REAL_SHARE = 0.05  # of all kernels' time. Among more than ten kernels, half an even share is enough
# A shorter launch shows how soon the driver's threads wake. Launches are judged from the program itself.
_SHORTEST_ON_CPU_MS, _SHORTEST_ON_GPU_MS = 0.1, 0.005
_DRIFT_ON_CPU, _DRIFT_ON_GPU = 0.1, 0.03
_MAX_NAMED = 3
_STAGE, _LAUNCH_CALL = "compute", "clEnqueueNDRangeKernel"


@dataclass(frozen=True)
class KernelVerdict:
    name: str
    launches: int
    verdict: Verdict
    results: Likeness = Likeness.UNCHECKED
    detail: str = ""  # the first wrong element, or why something was not compared
    before_ms: float | None = None  # of one launch
    after_ms: float | None = None
    change_percent: float | None = None  # of its speed, so a loss is negative, as a scene's is
    interval_percent: tuple[float, float] | None = None
    share_percent: float = 0  # of all kernels' time, under the driver where that is more
    matters: bool = False  # it takes long enough for its speed to decide the program's verdict
    capture: str = ""  # the digest of its launch


@dataclass(frozen=True)
class _Pair:
    """One kernel under the two drivers."""

    old: Kernel
    new: Kernel | None
    speed: Speed | None
    share: float = 0
    matters: bool = False

    @property
    def is_same_launch(self) -> bool:
        return bool(self.new and self.old.capture and self.old.capture == self.new.capture)

    @property
    def times_as_long(self) -> float:
        return self.speed.fps_before / self.speed.fps_after if self.speed else 1

    @property
    def total_ms(self) -> tuple[float, float]:
        """Return the time of all its launches under each driver."""
        before_ms = self.old.device_ms or (
            self.old.launches * 1000 / self.speed.fps_before if self.speed else 0
        )
        return before_ms, before_ms * self.times_as_long

    @property
    def loss_ms(self) -> float:
        return max(self.total_ms[1] - self.total_ms[0], 0)

    def loses(self, thresholds: float) -> bool:
        """Return whether it matters, and its estimate is a loss of this many thresholds, however uncertain."""
        speed = self.speed
        return bool(
            speed and self.matters and speed.change_percent < -thresholds * speed.rule.threshold_percent
        )

    @property
    def has_regressed(self) -> bool:
        return bool(self.speed and self.matters and self.speed.verdict == Verdict.REGRESSED)

    @property
    def results(self) -> tuple[Likeness, str]:
        """Return whether the two drivers wrote the same, and otherwise where they differ or why that is not known."""
        old, new = self.old, self.new
        if old.result in (Replayed.UNCHECKED, Replayed.UNEXPLAINED):
            return Likeness.UNCHECKED, old.detail
        if not new:
            return Likeness.UNCHECKED, "the later run did not replay it"
        if not self.is_same_launch:
            return Likeness.UNCHECKED, "the later run did not have the earlier run's capture"
        if old.result == Replayed.DIFFERENT:
            return Likeness.UNCHECKED, "its earlier result differs from that of the driver that captured it"
        if new.result in (Replayed.UNCHECKED, Replayed.UNEXPLAINED):
            return Likeness.UNCHECKED, new.detail
        return Likeness(new.result.value), new.detail

    @property
    def is_wrong(self) -> bool:
        return self.results[0] == Likeness.DIFFERENT

    def judged(self) -> KernelVerdict:
        speed, old = self.speed, self.old
        verdict = Verdict.BROKEN if self.is_wrong else speed.verdict if speed else Verdict.INCONCLUSIVE
        untimed = KernelVerdict(
            old.name,
            old.launches,
            verdict,
            *self.results,
            share_percent=100 * self.share,
            capture=old.capture,
        )
        if not speed:
            return untimed
        return dataclasses.replace(
            untimed,
            before_ms=1000 / speed.fps_before,
            after_ms=1000 / speed.fps_after,
            change_percent=speed.change_percent,
            interval_percent=speed.interval_percent,
            matters=self.matters,
        )


@dataclass(frozen=True)
class Assessment:
    pairs: Sequence[_Pair] = ()  # the wrong ones first, and then by the time that each lost

    @property
    def kernels(self) -> list[KernelVerdict]:
        """Return the verdicts: first those that decide, and then the others by their share."""
        deciding = [pair for pair in self.pairs if pair.is_wrong or pair.has_regressed]
        others = sorted((pair for pair in self.pairs if pair not in deciding), key=lambda pair: -pair.share)
        return [pair.judged() for pair in (*deciding, *others)]

    @property
    def results(self) -> Likeness:
        return overall({pair.results[0] for pair in self.pairs})

    @property
    def is_bad(self) -> bool:
        return any(pair.is_wrong or pair.has_regressed for pair in self.pairs)

    def keys_that_matter(self) -> set[str]:
        return {pair.old.key for pair in self.pairs if pair.matters}

    def keys_that_lose(self, thresholds: float) -> set[str]:
        return {pair.old.key for pair in self.pairs if pair.loses(thresholds)}

    def keys_in_doubt(self, thresholds: float) -> set[str]:
        """Return the kernels with no verdict yet whose estimate is a loss of this many thresholds."""
        return {
            pair.old.key
            for pair in self.pairs
            if pair.speed and pair.speed.verdict == Verdict.INCONCLUSIVE and pair.loses(thresholds)
        }

    def keys_that_may_be_worse(self) -> set[str]:
        """Return the kernels in doubt whose estimate is a larger loss than that of any which has regressed."""
        worst = max((pair.times_as_long for pair in self.pairs if pair.has_regressed), default=1)
        return self.keys_in_doubt(1) & {pair.old.key for pair in self.pairs if pair.times_as_long > worst}

    def objections(self) -> Iterator[Objection]:
        if wrong := [pair for pair in self.pairs if pair.is_wrong]:
            reason = f"the kernel {wrong[0].old.name} gives a wrong result: {wrong[0].results[1]}"
            yield Objection(Verdict.BROKEN, reason + _likewise("Wrong too", wrong))
        if slower := [pair for pair in self.pairs if pair.has_regressed]:
            yield Objection(Verdict.REGRESSED, _slowdown(slower[0]) + _likewise("Slower too", slower))
        if doubtful := [pair for pair in self.pairs if pair.loses(1) and not pair.has_regressed]:
            yield Objection(Verdict.INCONCLUSIVE, _doubt(doubtful[0]) + _likewise("In doubt too", doubtful))
        replayed = [(pair, pair.new) for pair in self.pairs if pair.new and pair.old.result == Replayed.SAME]
        if failed := [pair for pair, new in replayed if new.result == Replayed.UNEXPLAINED]:
            reason = (
                f"the kernel {failed[0].old.name} could not be checked, though the program works: "
                f"{failed[0].results[1]}. Compare the program's own results under the two drivers"
            )
            yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)
        if missing := [pair for pair, _ in replayed if not pair.is_same_launch]:
            reason = (
                f"the earlier run's captures of {_names(missing)} were not on this machine, and new ones differ "
                "from them. Accept or measure the earlier driver here again, or compare the drivers live"
            )
            yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)

    def with_culprit(self, cause: Cause | None) -> Cause | None:
        """Return the cause with the kernel that is wrong, or else the one that lost the most time.

        `cause` explains a change in the program's own speed. A culprit that was found there stays the culprit.
        """
        pair = next((pair for pair in self.pairs if pair.is_wrong or pair.has_regressed), None)
        return _with_compilers(self._blaming(pair, cause), pair) if pair else cause

    def _blaming(self, pair: _Pair, cause: Cause | None) -> Cause:
        found, loss_ms = pair.judged(), sum(other.loss_ms for other in self.pairs)
        share_percent = 100 if pair.is_wrong else 100 * pair.loss_ms / (loss_ms or 1)
        times_ms = found.before_ms or 0, found.after_ms or 0
        culprit = Culprit("kernel", found.name, *times_ms, share_percent, count=1, capture=found.capture)
        if pair.is_wrong:
            summary = (
                f"The {culprit.title} was replayed alone on the same input, and gave the wrong result again."
            )
            return Cause(_STAGE, summary, False, Finding.REPLAYED, culprit=culprit)
        result = "with the same result" if found.results == Likeness.SAME else "and its result is unchecked"
        summary = (
            f"The {culprit.title} is slower alone too: replayed on the same input, a launch went from "
            f"{number(found.before_ms)} to {number(found.after_ms)} ms, {result}."
        )
        if cause and (suspect := cause.culprit) and _stays_the_culprit(suspect, pair):
            if suspect.kind == "kernel":
                suspect = dataclasses.replace(suspect, capture=found.capture)
            return dataclasses.replace(cause, summary=f"{cause.summary} {summary}", culprit=suspect)
        if len(self.pairs) > 1:
            summary += f" That is {share_percent:.0f}% of the time that the program's kernels lost."
        return Cause(_STAGE, summary, False, Finding.REPLAYED, cause.stages if cause else (), culprit)


def _stays_the_culprit(suspect: Culprit, pair: _Pair) -> bool:
    """Return whether what slowed the program itself is more to blame than this kernel, or is this kernel."""
    assert pair.new
    if suspect.kind == "kernel":
        return suspect.name == pair.old.name
    # A driver may run a kernel inside the call that launches it. An empty launch shows what the call itself has lost.
    if suspect.name == _LAUNCH_CALL and (launch_ms := _launch_loss_ms(pair.old, pair.new)) is not None:
        return launch_ms * suspect.count > (suspect.after_ms - suspect.before_ms) / 2
    return True


def _with_compilers(cause: Cause, pair: _Pair) -> Cause:
    is_culprit = cause.culprit and cause.culprit.capture == pair.old.capture
    if not (is_culprit and pair.old.compiled and pair.new and pair.new.compiled):
        return cause
    both = Compilers(pair.old.compiled, pair.new.compiled)
    return dataclasses.replace(cause, summary=f"{cause.summary} {both.sentence}", compiler=both)


def overall(found: Collection[Likeness]) -> Likeness:
    """Return `different` if any result is, and otherwise `same` if any was compared."""
    return next((kind for kind in (Likeness.DIFFERENT, Likeness.SAME) if kind in found), Likeness.UNCHECKED)


def can_decide(share: float, kernel_count: int, launch_ms: float, is_on_gpu: bool) -> bool:
    """Return whether a kernel with this share of all kernels' time takes long enough for its speed to count."""
    shortest_ms = _SHORTEST_ON_GPU_MS if is_on_gpu else _SHORTEST_ON_CPU_MS
    return share >= min(_REAL_SHARE, 0.5 / kernel_count) and launch_ms >= shortest_ms


def judge(old: Measurement, new: Measurement, speed_of: SpeedOf) -> Assessment:
    """Judge each kernel that the earlier side has."""
    later = {kernel.key: kernel for kernel in new.kernels}

    def paired(kernel: Kernel, count: int) -> _Pair:
        pair = _Pair(kernel, later.get(kernel.key), None)
        if not (pair.new and pair.is_same_launch and kernel.samples and pair.new.samples):
            return pair
        later_kernel = _without_slower_launch(kernel, pair.new)
        return _Pair(
            kernel, pair.new, speed_of(_as_measurement(kernel), _as_measurement(later_kernel), count)
        )

    pairs = [paired(kernel, 1) for kernel in old.kernels]
    sums_ms = [sum(side) or 1 for side in zip(*(pair.total_ms for pair in pairs), strict=True)]
    shares = [max(ms / sum_ms for ms, sum_ms in zip(pair.total_ms, sums_ms, strict=True)) for pair in pairs]
    is_on_gpu = bool(old.environment and old.environment.cl_gpu)
    matter = [
        pair.speed is not None
        and can_decide(share, len(pairs), 1000 / min(pair.speed.fps_before, pair.speed.fps_after), is_on_gpu)
        for pair, share in zip(pairs, shares, strict=True)
    ]
    weighed = [
        dataclasses.replace(paired(kernel, max(sum(matter), 1)), share=share, matters=matters)
        for kernel, share, matters in zip(old.kernels, shares, matter, strict=True)
    ]
    return Assessment(sorted(weighed, key=lambda pair: (not pair.is_wrong, -pair.loss_ms)))


def judge_pairs(
    old: Measurement, new: Measurement, environment: Environment, threshold_percent: float, scenes: int
) -> Assessment:
    """Judge kernels that were replayed in turns."""

    def speed_of(first: Measurement, second: Measurement, count: int) -> Speed | None:
        return from_pairs(first, second, environment, threshold_percent, scenes * count)

    return judge(old, new, speed_of)


def assumed_drift(measured: drift.Measured) -> drift.Drift:
    """Return how far a kernel's time may move between runs. What was learned of its program says nothing of that."""
    run, _ = measured
    return drift.Drift(_DRIFT_ON_GPU if run.environment.cl_gpu else _DRIFT_ON_CPU)


def reservation(kernels: Sequence[KernelVerdict]) -> str:
    """Return a clause on the kernels whose result or speed a good verdict does not vouch for, if there are any."""
    unchecked = [kernel for kernel in kernels if kernel.results == Likeness.UNCHECKED]
    untimed = [kernel for kernel in kernels if kernel.change_percent is None and kernel not in unchecked]
    clauses = []
    for what, found in (("result", unchecked), ("speed", untimed)):
        if len(found) == 1:
            clauses.append(f"the {what} of the kernel {found[0].name} was not checked: {found[0].detail}")
        elif found:
            example = f"{found[0].name}: {found[0].detail}"
            clauses.append(
                f"the {what} of {len(found)} of {len(kernels)} kernels was not checked ({example})"
            )
    return "; ".join(clauses)


def _launch_loss_ms(old: Kernel, new: Kernel) -> float | None:
    """Return how much longer the launch of an empty kernel takes, if that was timed."""
    before_ms, after_ms = (
        statistics.median(sample.empty_launch_ms for sample in kernel.samples) for kernel in (old, new)
    )
    return after_ms - before_ms if before_ms else None


def _without_slower_launch(old: Kernel, new: Kernel) -> Kernel:
    """Return the later kernel without the part of its loss that every launch has, which is not the kernel's."""
    extra_ms = _launch_loss_ms(old, new) or 0
    usual_ms = statistics.median(sample.ms for sample in old.samples)
    samples = [
        structs.replace(sample, ms=min(sample.ms, max(sample.ms - extra_ms, usual_ms)))
        for sample in new.samples
    ]
    return structs.replace(new, samples=samples)


def _as_measurement(kernel: Kernel) -> Measurement:
    """Return the kernel as a workload whose step is one launch, which the gate's statistics can judge."""
    samples = [
        Sample(1, sample.ms / 1000, others_share=sample.others_share, control_ms=sample.control_ms)
        for sample in kernel.samples
    ]
    return Measurement(kernel.name, "", Workload(kernel.name), samples=samples)


def _slowdown(pair: _Pair) -> str:
    assert pair.speed
    longest, shortest = (100 / max(100 + percent, 0.01) for percent in pair.speed.interval_percent)
    return (
        f"the kernel {pair.old.name} takes {number(pair.times_as_long)} times as long "
        f"(99% interval {number(shortest)} to {number(longest)})"
    )


def _doubt(pair: _Pair) -> str:
    assert pair.speed
    if confounder := pair.speed.decisive_confounder:
        return f"{_slowdown(pair)}, but {confounder.reason}. {confounder.advice}"
    advice = "Compare the drivers live" if pair.speed.drift else "A larger --budget may settle it"
    return f"{_slowdown(pair)}, so a loss past the threshold is neither shown nor ruled out. {advice}"


def _names(pairs: Sequence[_Pair]) -> str:
    names = list(dict.fromkeys(pair.old.name for pair in pairs))
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _likewise(heading: str, pairs: Sequence[_Pair]) -> str:
    return f". {heading}: {_names(pairs[1:])}" if pairs[1:] else ""
