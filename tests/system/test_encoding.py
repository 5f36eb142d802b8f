from pathlib import Path

import pytest

from interop.system import encoding


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["µ", "°,1\n", "é", "label,value\nTreiber ä,100\nTreiber ö,50\n", "Größe €™\r\n", "1,2\n" * 3000 + "µs"],
    ids=lambda text: ascii(text[-12:]),
)
def test_text_comes_back_however_short_it_is(text, codec):
    assert encoding.decode(Path("a"), text.encode(codec)) == text


@pytest.mark.parametrize("text", ["M☉", "日本語,1", "# coding: latin-1\né", ""])
def test_what_is_valid_utf_8_is_utf_8(text):
    assert encoding.decode(Path("a"), text.encode()) == text


def test_labels_in_another_code_page_stay_distinct():
    assert len(set(encoding.decode(Path("a"), "あ い う、".encode("shift_jis")).split(" "))) == 3
