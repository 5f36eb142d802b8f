"""Text tables, as people and spreadsheets really save them.

Every line of a file is a header, data, blank or a comment, by rules that are decided once for the file.
What is left out is counted, and what fits no rule is refused with its line. docs/tables.md has the rules.
"""
