"""A series for each kernel of a program, so that a history finds a step that the program as a whole hides."""

import collections
import dataclasses
import statistics
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from interop.gate.analysis import kernels
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.series import Change, Series, find_changes
from interop.gate.results.kernels import Kernel, Replayed
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Measurement, Sample, Workload


def of_program(program: Series, threshold_percent: float | None) -> Iterator[Series]:
    """Yield each kernel's series. One that never took a real share of the time has no changes."""
    measured = sorted(
        (run for point in program.points for run in point.measured), key=lambda run: run[0].created
    )
    groups: dict[str, list[Measured]] = collections.defaultdict(list)
    mattering = set()
    for run, measurement in measured:
        by_name: dict[str, list[Kernel]] = collections.defaultdict(list)
        for kernel in measurement.kernels:
            if kernel.samples and kernel.result != Replayed.DIFFERENT:  # a wrong one did other work
                by_name[kernel.name].append(kernel)
        totals_ms = {
            name: sum(kernel.launches * _ms(kernel) for kernel in own) for name, own in by_name.items()
        }
        all_ms = sum(totals_ms.values()) or 1
        for name, own in by_name.items():
            launch = _as_measurement(f"{program.scene}/{name}", own)
            groups[name].append((replace(run, scenes=[launch]), launch))
            share, longest_ms = totals_ms[name] / all_ms, max(map(_ms, own))
            if kernels.can_decide(share, len(by_name), longest_ms, bool(run.environment.cl_gpu)):
                mattering.add(name)
    for name, group in groups.items():
        series = find_changes(group, program.order, threshold_percent, whole=lambda run: run)
        yield dataclasses.replace(
            series,
            all_changes=[_doubted(change) for change in series.all_changes if name in mattering],
            title=f"{program.title}, kernel {name}",
            is_current=program.is_current and group[-1][0].id == measured[-1][0].id,
            kernel=name,
            owner=program.scene,
        )


def _ms(kernel: Kernel) -> float:
    return statistics.geometric_mean(sample.ms for sample in kernel.samples)


def _as_measurement(name: str, builds: Sequence[Kernel]) -> Measurement:
    """Return a workload whose step is one launch of each build of a kernel."""
    samples = [
        Sample(
            1,
            sum(sample.ms for sample in together) / 1000,
            others_share=together[0].others_share,
            control_ms=together[0].control_ms,
        )
        for together in zip(*(kernel.samples for kernel in builds), strict=False)
    ]
    code = " ".join(sorted(kernel.key for kernel in builds))
    return Measurement(name, "", Workload(name, unit=Unit.STEPS), samples=samples, code=code)


def _doubted(change: Change) -> Change:
    """Return the change, unconfirmed if the kernel's source or options changed with it, as its work may have."""
    if change.before and change.before[-1][1].code != change.after[0][1].code:
        return dataclasses.replace(change, is_confirmed=False)
    return change
