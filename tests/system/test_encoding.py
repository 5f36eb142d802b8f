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


@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ("cp1251", "Драйвер старый|Драйвер новый"),
        ("shift_jis", "太陽|地球|月"),
        ("gbk", "旧驱动|新驱动"),
        ("big5", "太陽|地球|月球"),
        ("cp949", "태양|지구|달"),
        ("cp1250", "Słońce|Ziemia|Księżyc"),
        ("cp1253", "Ήλιος|Σελήνη"),
        ("cp1254", "Güneş|Dünya"),
        ("cp1252", "Intel® Arc™|Vénus"),
    ],
)
def test_a_short_table_in_another_code_page_keeps_its_letters(codec, names):
    text = "label,value\n" + "".join(f"{name},141.5\n" for name in names.split("|"))
    assert encoding.decode(Path("a"), text.encode(codec)) == text
