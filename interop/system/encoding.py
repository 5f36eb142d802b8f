"""Bytes as text."""

from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware

# A table has too few words to tell one code page from another, so only the usual ones are offered.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decode(path: Path, data: bytes) -> str:
    """The text of the file at `path`, with its line ends as they are."""
    import charset_normalizer

    hardware.require_memory(f"Reading {path}", 3 * len(data))
    # With a sample this small, validity alone decides. A larger one finds a short UTF-8 file with µ "messy".
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UsageError(f"{path} is not text. Save it as UTF-8.")
    return str(match)
