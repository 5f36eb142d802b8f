"""Text tables, as people and spreadsheets really save them.

Every line of a file is a header, data, blank or a comment, by rules that are decided once for the file.
What is left out is counted, and what fits no rule is refused with its line. docs/tables.md has the rules.
"""

from interop.system.tables import units
from interop.system.tables.header import Heading, NoHeaderError, Schema
from interop.system.tables.numbers import is_number
from interop.system.tables.parsing import parse, parse_numbers
from interop.system.tables.table import Table, is_summary, shortened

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
