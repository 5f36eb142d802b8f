"""Text for a cell of a CSV file."""

import re


def as_text(cell: str) -> str:
    """On one line. A spreadsheet runs what starts like a formula, also after a separator of its own language."""
    return re.sub(r"(^|;)(?=[\s\"]*[-=+@])", r"\1'", re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", cell))
