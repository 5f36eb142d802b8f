"""Whether a launch gives the same result under the later driver as under the earlier one.

A difference is the driver's fault only if the kernel leaves it no room. So before one is reported, the later driver
must repeat it, and it must be more than the kernel's leeway.
"""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

import numpy as np

from interop.gate.captures import elements, layouts, leeway, records, variants
from interop.gate.captures.elements import Changes, Difference
from interop.gate.captures.records import Device, Launch, Output, Parameter, Reason, Result, Unchecked
from interop.gate.captures.replayer import Replayer, ReplayError

_NO_OUTPUT = Unchecked(Reason.NO_OUTPUT, "the captured launch writes nothing")
_NOT_RECORDED = Unchecked(Reason.NOT_REPLAYED, "no result of the earlier driver was recorded")
_ERRATIC = Unchecked(
    Reason.UNCONFIRMED, "its result varies from launch to launch, but only under the later driver"
)
_FILLER = 0x3C  # a small number in each floating-point type
_LATER_REPEATS = 2
_LINEAR_FILTER = 0x1141
_WIDTHS = re.compile(
    r"(?:#\s*define\s+|-D\s*)\w*(?:WARP|WAVE|WAVEFRONT|SIMD|SUB_?GROUP|VECT|VECTOR)_?(?:SIZE|WIDTH)|sub_group"
)


def record(earlier: Replayer, capture: Path, *, for_baseline: bool = False) -> Unchecked | None:
    """Add the earlier driver's result to the capture, or return why results cannot be checked.

    With `for_baseline`, `check` will need nothing more of that driver.
    """
    launch = records.read(capture / records.LAUNCH, Launch)
    try:
        changes, parameters = earlier.run(capture), earlier.parameters(capture)
    except ReplayError as error:
        return Unchecked(Reason.NOT_REPLAYED, f"under the earlier driver, {error}", error.quote)
    records.write(capture / records.PARAMETERS, parameters)
    changes = _blank_outputs(earlier, capture, _outputs(capture, launch, parameters, changes), changes)
    for number, content in changes.items():
        (capture / f"expected{number}.bin").write_bytes(content)
    records.write(capture / records.EXPECTED, _outputs(capture, launch, parameters, changes))
    if for_baseline:
        leeway.of(capture, earlier)
    return None


def _outputs(capture: Path, launch: Launch, parameters: list[Parameter], changes: Changes) -> list[Output]:
    """Return the arguments that the kernel may write, with the tolerance of each."""
    source = records.source_text(capture)
    types, outputs = layouts.Types(source), []
    filters = any(argument.sampler and argument.sampler[2] == _LINEAR_FILTER for argument in launch.arguments)
    approximate = filters or elements.is_approximate(source)
    is_exact = all(unit.file.endswith(".cl") for unit in launch.units) and not elements.may_round(source)
    pairs = list(zip(launch.arguments, parameters, strict=True))
    declared_written = {argument.memory for argument, parameter in pairs if parameter.is_writable}
    for argument, parameter in pairs:
        number, span = argument.memory, slice(argument.offset, argument.offset + argument.size)
        # A kernel may cast `const` away.
        if number is None or not (parameter.is_writable or number in changes.keys() - declared_written):
            continue
        before, after = (
            elements.memory(capture, number, {})[span],
            elements.memory(capture, number, changes)[span],
        )
        declared = types.layout(parameter.type)
        if is_exact and declared:
            found = [declared]
        else:
            found = layouts.of_argument(declared, launch.memories[number].image, before, after)
            found = [elements.with_tolerances(layout, before, after, approximate) for layout in found]
        outputs.append(Output(parameter.name, parameter.type, number, argument.offset, argument.size, found))
    return outputs


def _blank_outputs(earlier: Replayer, capture: Path, outputs: list[Output], changes: Changes) -> Changes:
    """Blank each memory that the launch only writes, and return the changes that it then makes.

    An earlier launch may have left the right result there, which would hide a driver that writes nothing. A new
    buffer may hold anything that was on the program's heap.
    """
    for number in sorted({output.memory for output in outputs}):
        before, after = elements.memory(capture, number, {}), elements.memory(capture, number, changes)
        # Zeros come first, since they do the least harm if the memory turns out to be an input, such as indices.
        fillers = [0] if before.any() else []
        if not changes or _clears_words(before, after):
            fillers.append(_FILLER)
        for filler in fillers:
            tried = _run_blanked(earlier, capture, number, bytes([filler]) * len(before))
            if tried is None or {**tried, number: b""} != {**changes, number: b""}:
                break
            written = (
                elements.memory(capture, number, tried) if number in tried else np.full_like(before, filler)
            )
            if not ((written == after) | ((written == filler) & (before == after))).all():
                break
            if number in tried:
                np.full_like(before, filler).tofile(capture / f"memory{number}.bin")
                changes = tried
    return changes


def _clears_words(before: layouts.Bytes, after: layouts.Bytes) -> bool:
    old, new = (content[: len(content) // 4 * 4].view(np.uint32) for content in (before, after))
    return bool(((old != 0) & (new == 0)).any())


def _run_blanked(earlier: Replayer, capture: Path, number: int, blank: bytes) -> Changes | None:
    with contextlib.suppress(ReplayError), variants.with_memory(capture, number, blank) as variant:
        return earlier.run(variant)
    return None


def check(later: Replayer, capture: Path, earlier: Replayer | None) -> Result:
    """Compare the later driver's result with the one that `record` has added to the capture."""
    if not (capture / records.EXPECTED).exists():
        return _unchecked(_NOT_RECORDED)
    try:
        found = later.run(capture)
    except ReplayError as error:
        return _after_failure(later, capture, earlier, error)
    expected = elements.expected_changes(capture)
    differences = elements.differences(capture, expected, found)
    if not differences:
        return Result("same") if expected else _unchecked(_NO_OUTPUT)
    excuse = _excuse(later, capture, earlier, found, differences)
    if isinstance(excuse, Difference):
        (capture / records.VARIES).unlink(missing_ok=True)
        return Result("different", _describe(excuse), wrong=excuse.wrong)
    (capture / records.VARIES).touch()
    # Work-items that append to a list do so in any order.
    is_by_chance = excuse.reason == Reason.NOT_REPEATABLE or excuse == _ERRATIC
    is_reordered = is_by_chance and elements.hold_same_words(expected, found)
    return Result("same") if is_reordered else _unchecked(excuse)


def _excuse(
    later: Replayer,
    capture: Path,
    earlier: Replayer | None,
    found: Changes,
    differences: dict[str, Difference],
) -> Unchecked | Difference:
    """Return why the differences are no fault of the driver's, or the first that is."""
    with later.another() as fresh:
        is_repeated = all(leeway.repeats(fresh, capture, found) for _ in range(_LATER_REPEATS))
    if tuned := tuned_for_other_device(capture, later.device(capture)):
        return tuned if is_repeated else leeway.NOT_REPEATED
    excuse = leeway.of(capture, earlier).excuse(differences)
    # A lost barrier looks like this, and so does a race in the kernel that the earlier driver never shows.
    return excuse if is_repeated or isinstance(excuse, Unchecked) else _ERRATIC


def _after_failure(later: Replayer, capture: Path, earlier: Replayer | None, error: ReplayError) -> Result:
    if not error.is_fault:
        return _unchecked(error.unchecked)
    with later.another() as fresh:
        try:
            device = fresh.device(capture)
        except ReplayError as failure:
            return _unchecked(failure.unchecked)
        if unfair := _unfair(capture, device, error):
            return _unchecked(unfair)
        try:
            fresh.run(capture)
        except ReplayError as again:
            if again.is_fault:
                chance = None if error.is_build else leeway.of(capture, earlier).chance
                return _unchecked(chance) if chance else Result("different", str(error), quote=error.quote)
    return _unchecked(error.unchecked)


def _unfair(capture: Path, device: Device, error: ReplayError) -> Unchecked | None:
    """Return why the program might never have given this launch to the device on which it failed."""
    captured = records.read(capture / records.LAUNCH, Launch).device
    words = set(re.findall(r"\w+", records.source_text(capture)))
    if lacking := sorted(words & set(captured.extensions.split()) - set(device.extensions.split())):
        return Unchecked(Reason.OTHER_DEVICE, f"the device lacks {lacking[0]}, and {error}", error.quote)
    if error.is_build and not _are_alike(captured, device):
        return Unchecked(
            Reason.OTHER_DEVICE, f"its source was chosen for {captured.platform}, and {error}", error.quote
        )
    return tuned_for_other_device(capture, device)


def _are_alike(one: Device, other: Device) -> bool:
    return (one.platform, one.is_gpu) == (other.platform, other.is_gpu)


def tuned_for_other_device(capture: Path, device: Device) -> Unchecked | None:
    """Return a reason if the launch is built for a width of warps or vectors, and the device is of another make."""
    captured = records.read(capture / records.LAUNCH, Launch).device
    if _are_alike(captured, device) or not _WIDTHS.search(records.source_text(capture)):
        return None
    return Unchecked(Reason.OTHER_DEVICE, f"it was built for the warps or vectors of {captured.name.strip()}")


def _unchecked(unchecked: Unchecked) -> Result:
    return Result("unchecked", unchecked.detail, unchecked.reason, quote=unchecked.quote)


def _describe(difference: Difference) -> str:
    wrong = difference.wrong
    now = f"is left at {wrong.found}" if difference.is_unwritten else f"is {wrong.found}"
    return (
        f"element {wrong.index} of `{wrong.argument}` ({wrong.type}) {now} and was {wrong.expected}; "
        f"{wrong.count:,} of {wrong.total:,} differ"
    )
