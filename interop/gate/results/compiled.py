"""What a run stores of the code that a compiler made of a kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Compiled:
    """What one driver tells of a compiled kernel. A figure that it does not tell is None."""

    registers: int | None = None
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None
    private_bytes: int | None = None  # of one work-item
    local_bytes: int | None = None
    code_bytes: int | None = None  # of machine code
    instructions: int | None = None
    vector_instructions: int | None = None
    commonest: Mapping[str, int] = field(default_factory=dict)  # how often each of these mnemonics occurs
    files: str = ""  # the digest of the binary and the log, which stay on the machine
