"""Text tables, as people and spreadsheets really save them.

Every line of a file is a header, data, blank or a comment, by rules that are decided once for the file.
What is left out is counted, and what fits no rule is refused with its line. docs/tables.md has the rules.
"""

from interop.tables import units
from interop.tables.header import Heading, NoHeaderError, Schema
from interop.tables.numbers import is_number
from interop.tables.parsing import parse, parse_numbers
from interop.tables.table import Table, is_summary, shortened

__all__ = [
    "Heading",
    "NoHeaderError",
    "Schema",
    "Table",
    "is_number",
    "is_summary",
    "parse",
    "parse_numbers",
    "shortened",
    "units",
]
