"""What two compilers made of one kernel, in a sentence."""

from dataclasses import dataclass

from interop.gate.results.compiled import Compiled

_UNITS = {
    "registers": "registers",
    "spill_store_bytes": "bytes of spill stores",
    "spill_load_bytes": "bytes of spill loads",
    "instructions": "instructions",
    "vector_instructions": "vector instructions",
    "private_bytes": "bytes of private memory",
    "local_bytes": "bytes of local memory",
}
_COMMON_SHARE = 0.05  # of all instructions
_RARER_TIMES = 4
_MAX_MNEMONICS = 2


@dataclass(frozen=True)
class Compilers:
    before: Compiled
    after: Compiled

    @property
    def sentence(self) -> str:
        old, new = figures(self.before), figures(self.after)
        if _tells_of_code(self.before) != _tells_of_code(self.after):
            side, told = ("earlier", old) if _tells_of_code(self.before) else ("later", new)
            return f"Only the {side} compiler tells what it made of it: {_amounts(told)}."
        shared = {unit: amount for unit, amount in old.items() if unit in new}
        if changes := [f"{old[unit]:,} to {new[unit]:,} {unit}" for unit in shared if old[unit] != new[unit]]:
            return f"As compiled, it went from {_joined(changes)}{self._replaced_instructions()}."
        if _tells_of_code(self.before):
            return f"Both compilers made {_amounts(shared)} of it."
        return "Neither compiler tells what code it made of it."

    def _replaced_instructions(self) -> str:
        gone, come = _peculiar(self.before, self.after), _peculiar(self.after, self.before)
        return f": {_joined(gone)} gave way to {_joined(come)}" if gone and come else ""


def figures(compiled: Compiled) -> dict[str, int]:
    """Return the figures that the compiler tells, by their units."""
    told = {unit: getattr(compiled, name) for name, unit in _UNITS.items()}
    return {unit: amount for unit, amount in told.items() if amount is not None}


def _tells_of_code(compiled: Compiled) -> bool:
    return bool(compiled.registers or compiled.instructions)


def _peculiar(compiled: Compiled, other: Compiled) -> list[str]:
    """Return the mnemonics that are common in one kernel and far rarer in the other."""
    if not (compiled.instructions and other.instructions):
        return []
    # One that the other's list lacks is at most as common as the last one in it.
    unlisted = min(other.commonest.values(), default=0)
    found = []
    for mnemonic, count in compiled.commonest.items():
        share = count / compiled.instructions
        other_share = other.commonest.get(mnemonic, unlisted) / other.instructions
        if share >= max(_COMMON_SHARE, _RARER_TIMES * other_share):
            found.append(mnemonic)
    return found[:_MAX_MNEMONICS]


def _amounts(told: dict[str, int]) -> str:
    return _joined([f"{amount:,} {unit}" for unit, amount in told.items() if amount])


def _joined(items: list[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
