"""Every line is the header, data, blank or a comment; or it is refused."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interop.errors import MachineError, UsageError
from interop.system import hardware
from interop.system.tables.dialect import TextFile
from interop.system.tables.header import Schema, find_header
from interop.system.tables.rows import RowReader

SCHEMA = Schema({"label": (), "value": ("fps",)}, [("label", "value")], text_columns=["label"])


def parse(text):
    file = TextFile.from_text(Path("a.csv"), text)
    return RowReader(file, find_header(file, SCHEMA)).read()


def pairs(table):
    return list(zip(table.texts("label"), *table.numbers(["value"]), strict=True))


def test_what_is_left_out_is_counted():
    table = parse("Results\n\nlabel,value,note\na,1,x\n# later\n,,\nlabel,value,note\nb,2,y\n")
    assert (pairs(table), table.line_numbers) == ([("a", 1), ("b", 2)], [4, 8])
    assert table.left_out([0, 1]) == (
        "1 line above the table, 1 comment, 2 blank lines, 1 repeated header and 1 column (note)"
    )
    assert parse("label,value\na,1\n").left_out([0, 1]) == ""


@given(st.lists(st.sampled_from(["a,1", "#7 b,2", '"c,d",3', "# note", "", ",", "label,value", "#e,4"])))
def test_every_line_is_accounted_for(lines):
    table = parse("\n".join(["label,value", "z,0", *lines, ""]))
    assert 1 + len(table) + table.skipped.total() == 2 + len(lines)
    assert len(table) == 1 + sum(line in ("a,1", "#7 b,2", '"c,d",3') for line in lines)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("label,value\n#101 fix,1\nmain,2\n", [("#101 fix", 1), ("main", 2)]),
        ("label,value\n#a,1\n#b,2\n", [("#a", 1), ("#b", 2)]),
        ('label,value\n"#a",1\nb,2\n', [("#a", 1), ("b", 2)]),
        ("label,value\n#1 was the slowest\nb,2\n", [("b", 2)]),
        ("value,label\n1,PR #7\n", [("PR #7", 1)]),
        ("label,value\nPR #7,1 # rerun\n", [("PR #7", 1)]),
        ('label,value\n"a\nb,c\nd",1\n', [("a\nb,c\nd", 1)]),
        ('label,value\n27" screen,1\n32" screen,2\n', [('27" screen', 1), ('32" screen', 2)]),
        ("| label | value |\n|---|--:|\n| a | 1 |\n", [("a", 1)]),
        ("| label | Avg | value |\n|-|-|-|\n| Mesa 24 | 5 | 1 |\n", [("Mesa 24", 1)]),
        ("label    value\nMesa 24  1\nnew      2\n", [("Mesa 24", 1), ("new", 2)]),
        ("label\t\tvalue\nMesa 24\t1\nnew\t\t2\n", [("Mesa 24", 1), ("new", 2)]),
        ("My results\nlabel,value\nMesa 24,100\n", [("Mesa 24", 100)]),
        ("label value\na 1,5\nb 2,5\n", [("a", 1.5), ("b", 2.5)]),
        ("label value note\na 1\nb 2 again\nc 3\n", [("a", 1), ("b", 2), ("c", 3)]),
        ("label,value,note\na,1,x;y\nb,2,x;z\n", [("a", 1), ("b", 2)]),
        ("  label value\n0 a 1\n1 b 2\n", [("a", 1), ("b", 2)]),
        ('"label" "value"\n"1" "a" 1\n"2" "b" 2\n', [("a", 1), ("b", 2)]),
        ('label,value\n"# slow, again",\na,1\n', [("a", 1)]),
        ("label,value\na,1\n\x1a", [("a", 1)]),
    ],
)
def test_rows(text, rows):
    assert pairs(parse(text)) == rows


def test_the_width_of_every_row_of_a_long_and_wide_table_is_checked():
    rows = "label,value,a,b,c\n" + "x,1,2,3,4\n" * 300
    assert pairs(parse(rows)) == [("x", 1)] * 300
    with pytest.raises(UsageError, match="line 302: 6 values"):
        parse(rows + "x,1,5,2,3,4\nx,1,2,3,4\n")


def test_a_row_that_is_commented_out_is_named():
    table = parse("label,value\na,1\n#b,2\n")
    assert pairs(table) == [("a", 1)]
    assert "line 3: this looks like a row" in table.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "label,value (ms)\na,1\n",
        "label,value_ms\na,1\n",
        "label,Value in ms\na,1\n",
        "label value [ms]\na 1\n",
        "label,value\n,ms\na,1\n",
        "label value\n[ms]\na 1\n",
    ],
)
def test_a_column_has_its_unit(text):
    table = parse(text)
    assert (table.heading("value").unit, pairs(table)) == ("ms", [("a", 1)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('label,value\na,1\n",2\n",3\n', "line 3: a quote"),
        ('label,value\na,1\n"b,2\n', "line 3: a quote"),
        ("label,value\na,1\nExported today\n", "line 3: 'Exported today' is not a row"),
        ("label,value\nold,n/a\nnew,1\n", "line 2: value is 'n/a'"),
        ("label,value\n#101,n/a\nnew,1\n", "line 2: value is 'n/a'"),
        ("label,value (ms)\n,s\na,1\n", "line 2: the unit s contradicts"),
        ("label,value\na," + "x" * 5000, r"value is 'x{40}\.\.\.'"),
        ("label,value\na,\x1b[2J\n", r"value is '\?\[2J'"),
        ("label,value\n" + "," * 2**21, "line 2: it has over"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_what_fits_no_rule_is_refused_with_its_line(text, message):
    with pytest.raises(UsageError, match=message):
        pairs(parse(text))


def test_memory_is_asked_for_before_lines_are_split(monkeypatch):
    monkeypatch.setattr(hardware, "free_memory_bytes", lambda: 2**28)  # a made-up machine
    with pytest.raises(MachineError, match="would take about"):
        parse("\r" * 2**22)
