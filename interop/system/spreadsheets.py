"""Text for a cell of a CSV file."""

import re


def as_text(cell: str) -> str:
    """Return the text on one line, with a quote before whatever a spreadsheet would run as a formula.

    That includes what follows a semicolon, which separates cells in some languages.
    """
    return re.sub(r"(^|;)(?=[\s\"]*[-=+@])", r"\1'", re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", cell))
