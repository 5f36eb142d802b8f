"""One table of bodies, as people and spreadsheets save and damage it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interop.demo.gravity import loading
from interop.errors import UsageError

CLEAN = "mass,x,y,z,vx,vy,vz\n1.5,0.25,-2,0,0,1e-3,0\n2,1250.5,0,0,0,0,-0.5\n"
VALUES = [[1.5, 0.25, -2, 0, 0, 1e-3, 0], [2, 1250.5, 0, 0, 0, 0, -0.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def load(folder, content):
    path = folder / "bodies.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    bodies = loading.read(path).bodies
    return np.column_stack([bodies.mass, bodies.position, bodies.velocity]).tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.encode("utf-16"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,,,,\n# a remark\n"),
        CLEAN.replace("-", "−"),
        CLEAN.replace("1250.5", '"1,250.5"'),
        CLEAN.replace("1e-3", "1.0D-03"),
        CLEAN.replace("vz\n", "vz\nkg,m,m,m,m/s,m/s,m/s\n"),
        f"```csv\n{CLEAN}```\n",
        EUROPEAN,
        EUROPEAN.replace("1250,5", "1.250,5"),
        "sep=;\nMy system\n\n" + EUROPEAN,
        "# columns: " + CLEAN,
        "Système\n".encode("latin-1") + CLEAN.encode(),
        'name,v_z,VY,vx,Z,Y,x (code units),M\n"Sun, the",0,1e-3,0,0,-2,0.25,1.5\nb,-0.5,0,0,0,0,1250.5,2\n',
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    assert load(tmp_path, content) == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table of numbers"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace(",vz", ""), "lacks vz"),
        (CLEAN.replace("vz", "vz,m"), "two columns stand for mass"),
        (CLEAN + "1,2,3\n", "line 4: 3 values"),
        (CLEAN.replace("1.5", "1,5"), "line 2: 8 values"),
        (CLEAN.replace("0.25", "nan"), "line 2: x is 'nan'"),
        (CLEAN.replace("1.5", "#DIV/0!"), "line 2: mass is '#DIV/0!'"),
        (CLEAN.replace("0.25", ""), "line 2: x is empty"),
        (CLEAN.replace("\n2,", "\n-2,"), "line 3: the mass -2 is negative"),
        (CLEAN.replace("0.25", "1e200"), "line 2: a value is beyond"),
        ("m;x;y;z;vx;vy;vz\n1,500;0;0;0;0;0;0\n", "line 2: is the comma in 1,500"),
        (EUROPEAN.replace("0,25", "0.25"), "line 2: x is '0.25'"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, content)


@given(
    st.lists(st.lists(st.floats(1e-9, 1e9), min_size=7, max_size=7), min_size=1, max_size=5),
    st.sampled_from(",;\t |"),
)
def test_numbers_come_back_exactly(tmp_path_factory, rows, separator):
    lines = [["mass", "x", "y", "z", "vx", "vy", "vz"], *[map(repr, row) for row in rows]]
    assert load(tmp_path_factory.getbasetemp(), "\n".join(separator.join(line) for line in lines)) == rows


@given(st.integers(0, len(CLEAN)), st.text(',;"\n\r\0 .-e1#', max_size=6))
def test_damage_gives_finite_numbers_or_a_message(tmp_path_factory, place, damage):
    try:
        rows = load(tmp_path_factory.getbasetemp(), CLEAN[:place] + damage + CLEAN[place:])
    except UsageError as error:
        assert "bodies.csv" in str(error)
    else:
        assert np.isfinite(rows).all()
