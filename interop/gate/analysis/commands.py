"""The evidence that only commands give: the files that they wrote, and how finely they print their number."""

from collections.abc import Iterator
from dataclasses import dataclass

from interop.gate.analysis import kernels
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.speed import Speed
from interop.gate.analysis.verdicts import Objection
from interop.gate.results.commands import Content, OutputFile, Printed, checkpoints
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Measurement

_MIN_FAULTY_RUNS = 2


@dataclass(frozen=True)
class _Compared:
    results: Likeness
    detail: str = ""
    verdict: Verdict = Verdict.PASS


def _outputs(old: Measurement, new: Measurement) -> list[_Compared]:
    before, after = ({output.name: output for output in side.outputs} for side in (old, new))
    return [_judge_output(name, before.get(name), after.get(name)) for name in before | after]


def _judge_output(name: str, old: OutputFile | None, new: OutputFile | None) -> _Compared:
    def unchecked(why: str, verdict: Verdict = Verdict.INCONCLUSIVE) -> _Compared:
        return _Compared(Likeness.UNCHECKED, f"the output {name} {why}", verdict)

    if not (old and old.runs):
        return unchecked("was not checked in the earlier run. For a baseline, --accept adds it")
    if not (new and new.runs):
        return unchecked("was checked only in the earlier run. List it in `outputs`, or --accept again")
    expected = old.runs[0]
    if all(old.runs) and sum(not content for content in new.runs) >= _MIN_FAULTY_RUNS:
        return _Compared(Likeness.DIFFERENT, f"it no longer writes {name}", Verdict.BROKEN)
    if not expected or any(content != expected for content in old.runs):
        return unchecked(
            "differs from run to run under the earlier driver, so it was not compared", Verdict.PASS
        )
    faulty = [content for content in new.runs if content != expected]
    if not faulty:
        return _Compared(Likeness.SAME)
    if len(faulty) < _MIN_FAULTY_RUNS:
        return unchecked(f"differed in one of {len(new.runs)} runs under the later driver. Measure again")
    detail = f"the output {name} {_where(expected, next(filter(None, faulty)), new.first_difference)}"
    if len(faulty) < len(new.runs):
        detail += f", in {len(faulty)} of {len(new.runs)} runs"
    return _Compared(Likeness.DIFFERENT, detail, Verdict.BROKEN)


def _where(old: Content, new: Content, offset: int | None) -> str:
    where = f"at offset {offset:,}" if offset is not None else _range_of_difference(old, new)
    if old.size_bytes == new.size_bytes:
        return f"first differs {where} of its {old.size_bytes:,} bytes"
    return f"went from {old.size_bytes:,} to {new.size_bytes:,} bytes, and first differs {where}"


def _range_of_difference(old: Content, new: Content) -> str:
    shorter = min(old.size_bytes, new.size_bytes)
    ends = [0, *checkpoints(shorter), shorter]
    agreeing = sum(first == second for first, second in zip(old.starts, new.starts, strict=False))
    agreeing = min(agreeing, len(ends) - 2)
    return f"between offsets {ends[agreeing]:,} and {ends[agreeing + 1]:,}"


def results(old: Measurement, new: Measurement, of_kernels: Likeness = Likeness.UNCHECKED) -> Likeness:
    return kernels.overall({of_kernels, *(output.results for output in _outputs(old, new))})


def objections(old: Measurement, new: Measurement, speed: Speed | None) -> Iterator[Objection]:
    for output in _outputs(old, new):
        if not output.verdict.is_good:
            yield Objection(output.verdict, output.detail, is_unmeasured=True)
    if speed and speed.verdict.is_good and (printed := _only_number(speed)):
        rounding_percent = 100 * printed.last_digit / printed.value / 2
        if rounding_percent > speed.rule.threshold_percent:
            reason = (
                f"it printed {printed.value:g} in every run, and rounding could hide a change of "
                f"{rounding_percent:.0f}%. Make it print more digits"
            )
            yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)


def remarks(old: Measurement, new: Measurement, speed: Speed | None) -> Iterator[str]:
    yield from (output.detail for output in _outputs(old, new) if output.detail and output.verdict.is_good)
    if speed and (printed := _only_number(speed)):
        yield f"it printed {printed.value:g} in every run, so make sure that --metric finds a measurement"


def _only_number(speed: Speed) -> Printed | None:
    numbers = {sample.printed for repeat in (*speed.before, *speed.after) for sample in repeat.samples}
    return numbers.pop() if len(numbers) == 1 else None
