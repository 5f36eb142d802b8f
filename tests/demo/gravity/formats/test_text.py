"""Tables of bodies that could be misread: their rows, their units, and formats that are not read."""

import struct

import numpy as np
import pytest

from interop.demo.gravity import loading, reference
from interop.errors import UsageError

HEADER = "name,mass,x,y,z,vx,vy,vz\n"
ROWS = "Sun,1.5,0.5,0,0,0,0.7,0\nA,2.5,4,1,0,0,0.1,0\nB,2.5,5,0,2,0,0.1,0\nC,1.5,-0.5,0,0,0,-0.7,0\n"
PLANAR = "3\n2.50e+11\n0 0 0 0 2e30 a.gif\n1e11 0 0 3.65e4 5e24 b.gif\n0 2e11 -2.58e4 0 7e23 c.gif\n"
EPOCHS = "".join(
    f"{name},{t},{mass},{mass + t},0,0,0,1,0\n" for t in (0, 5) for name, mass in [("A", 1), ("B", 2)]
)
TRIPLE = "2 -0.5 0 0 0 -0.0656 0\n2 0.5 0 0 0 0.0656 0\n0.1 0 6 0 -0.054 0 0\n"
ECSV_UNITS = {"mass": "solMass", **dict.fromkeys("xyz", "pc"), **dict.fromkeys(["vx", "vy", "vz"], "km / s")}
ECSV = (
    "# %ECSV 1.0\n# ---\n# datatype:\n"
    + "".join(f"# - {{name: {name}, unit: {unit}, datatype: float64}}\n" for name, unit in ECSV_UNITS.items())
    + "# schema: astropy-2.0\nmass x y z vx vy vz\n"
    + TRIPLE
)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "bodies").write_bytes(content.encode() if isinstance(content, str) else content)
        return loading.load(tmp_path / "bodies", **options)

    return load


def earth(mass, length, speed, sun=1, distance=1, velocity=29.785):
    header = f"mass{mass},x{length},y{length},z{length},vx{speed},vy{speed},vz{speed}\n"
    return f"{header}{sun},0,0,0,0,0,0\n0,{distance},0,0,0,{velocity},0\n"


def circularity(model):
    """The second body's speed, in that of a circle about the first."""
    bodies = model.bodies
    distance = np.linalg.norm(bodies.position[1])
    return np.linalg.norm(bodies.velocity[1]) / np.sqrt(bodies.mass[0] / distance)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS.replace("A,", "#1 Ceres,").replace("B,", "#4 Vesta,"),
        (HEADER + ROWS.replace("A,", "#1,")).replace(",", " "),
        HEADER + ROWS.replace("Sun,", '"Sun\nsecond line",'),
        (HEADER + ROWS).replace(",", " ").replace("Sun", '"Kepler 22"'),
        HEADER + ROWS.replace("Sun,", "Comet 1 #2,"),
        HEADER + ROWS.replace("\n", " # note\n") + "#D,9,9,9,9,0,0,0\n",
        "m x y z vx vy vz color\n"
        + "".join(f"{row} {mass} {row} 0 0 0 0 0 #ff8800\n" for row, mass in enumerate([1.5, 2.5, 2.5, 1.5])),
        HEADER + "# Pluto is left out, as in M. Brown's run on a PC\n" + ROWS,
        '"# Columns: name","mass","x","y","z","vx","vy","vz"\n' + ROWS,
        HEADER.replace("\n", ",x_min,mass_kg\n") + ROWS.replace("\n", ",7,7\n"),
        HEADER.replace("\n", ",date\n") + ROWS.replace("\n", ",2024-01-01\n"),
        "name,m_0,x_0,y_0,z_0,vx_0,vy_0,vz_0\n" + ROWS,
        "name,m (M),x (L),y (L),z (L),vx (L/T),vy (L/T),vz (code units)\n" + ROWS,
    ],
)
def test_all_bodies_are_read(load, content):
    assert load(content).bodies.mass.tolist() == [1.5, 2.5, 2.5, 1.5]


def test_numbered_names_with_no_header(load):
    content = ROWS.replace("Sun,", "#1,").replace("B,", "#3,")
    assert load(content, columns="_,m,x,y,z,vx,vy,vz").bodies.mass.tolist() == [1.5, 2.5, 2.5, 1.5]


def test_what_is_left_out_is_said(load):
    model = load("My system\n" + HEADER + ROWS.replace("A,", "#A,"))
    assert "Left out: 1 line above the table and 1 comment." in model.notes
    assert "line 4: this looks like a row" in model.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + ROWS.replace("A,", '",').replace("B,", '",'), "line 3: a quote"),
        (HEADER + ROWS + "Total,8,9,1,2,0,0.2,0\n", "line 6: 'Total' looks like a summary"),
        (HEADER + "TOTALS:,8,,,,,,\n" + ROWS, "line 2: 'TOTALS:' looks like a summary"),
        (HEADER + ROWS + "Subtotal,8,1,1,1,0,0,0\n" + ROWS, "line 6: 'Subtotal' looks like a summary"),
        (HEADER + ROWS + ",8,9,1,2,0,0.2,0\n", "line 6: this row is the sum"),
        (ROWS + HEADER + ROWS, "line 1: this is a row, above the header"),
        ((HEADER + ROWS).replace("A,", "Kepler 22,").replace(",", " "), "line 3: 9 values.*in quotes"),
        (
            (HEADER.replace("\n", ",radius\n") + ROWS).replace("A,", "Kepler 22,").replace(",", " "),
            "line 3: 9 values.*in quotes",
        ),
        (
            (HEADER.replace("\n", ",radius\n") + ROWS)
            .replace("Sun,", "7,")
            .replace("A,", "2004 22,")
            .replace(",", " "),
            "line 3: 9 values.*in quotes",
        ),
        ("name,date (JD),m,x,y,z,vx,vy,vz\n" + EPOCHS, "line 4: .* 2 times or dates"),
        ("kind,t,m,x,y,z,vx,vy,vz\n" + EPOCHS, "line 4: .* 2 times or dates"),
        ("1 0 0.00, 0 0 0 0\n0.1 1.2 0 0 0 0.9 0\n0.2 -2.5 0 0 0 -0.6 0\n", "line 1: y is '0.00,'"),
        ("Sun 1 0 0 0 0 0\n" + ROWS.replace(",", " "), "line 1: 7 values"),
        (HEADER + ROWS + HEADER + ROWS.replace(",0,0,", ",1,1,"), "line 7: the same 4 names and masses"),
        ("name,t,m,x,y,z,vx,vy,vz\nA,1,1,0,0,0,0,0,0\nB,2,1,1,0,0,0,1,0\n", "line 3: .* 2 times or dates"),
        ("star name m x y vx vy age\nA 1 0 0 0 0 5\nB 1 1 0 0 1 6\n", "header has 8 columns, and the rows 7"),
        ("mass,x,y,z,vx,vy\n1,0,0,0,0,0\n", "lacks vz"),
        ("1 0.5 0 0 0.7\n1 -0.5 0 0 -0.7\n", "in doubt.*in a plane"),
    ],
)
def test_what_is_no_body_is_refused(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


def test_bodies_at_one_point_get_a_warning(load):
    assert "lines 3 and 6 are at one point" in "".join(load(HEADER + ROWS + "D,1,4,1,0,0,0,0\n").warnings)


def test_planar_bodies(load):
    bodies = load("mass,x,y,vx,vy\n1,0.5,0,0,0.7071\n1,-0.5,0,0,-0.7071\n").bodies
    assert (bodies.position[0].tolist(), bodies.velocity[0].tolist()) == ([0.5, 0, 0], [0, 0.7071, 0])
    for columns in ("x,y,vx,vy,m,_", None):
        bodies = load(PLANAR, columns=columns, G=6.6743e-11).bodies
        energy = (bodies.kinetic_energy + reference.potential_energy(bodies, 0)) / 6.6743e-11
        assert (bodies.mass.sum() / 6.6743e-11, energy) == pytest.approx((2.0000057e30, -3.577903e33))


@pytest.mark.parametrize(
    "content",
    [
        earth(" (Msun)", " (AU)", " (km/s)"),
        earth(" (Msun)", " (AU)", " (km/s)").replace(",", " "),
        earth(" [M☉]", " [au]", " [au/day]", velocity=0.0172021),
        earth(" (kg)", " (km)", " (m/s)", 1.9884e30, 1.496e8, 29785),
        earth("_kg", "_m", "_ms", 1.9884e30, 1.496e11, 29785),
        earth("_earth", "_au", "_km_s", 332_946),
        earth("/1e10 Msun", "/kpc", " in km/s", 1e-10, 4.8481e-9),
        earth(" (km^3/s^2)", " (AU)", " (km/s)", 1.32712e11).replace("mass", "GM"),
        earth("", "", "", 887.13).replace("mass", "GM"),
        earth("", "", "").replace("vz\n", "vz\nMsun,AU,AU,AU,km/s,km/s,km/s\n"),
        earth("", "", "").replace("vz\n", "vz\n# Msun,AU,AU,AU,km/s,km/s,km/s\n"),
        "# Units: AU, years and solar masses\n" + earth("", "", "", velocity=6.28307),
        "# In AU, km/s and Msun, so G = 887.13.\n" + earth("", "", ""),
        "m (Msun),x (km),y (AU),vx (m/s),vy (km/s)\n1,0,0,0,0\n0,0,1,29785,0\n",
        "m,mass_unit,x (AU),y,vx (km/s),vy\n332946,Mearth,0,0,0,0\n1,kg,1,0,0,29.785\n",
        "m,x,y,vx,vy,units\n1,0,0,0,0,Msun AU km/s\n1,1.496e11,0,0,29785,SI\n",
    ],
)
def test_units_give_G(load, content):
    assert circularity(load(content)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("content", "G", "energy"),
    [
        (ECSV, 0.00430092, -0.00873689),
        (ECSV.replace("# - {name: x, unit: pc,", "# - name: x\n#   unit: pc\n#  "), 0.00430092, -0.00873689),
        (
            "#mass,x,y,z,vx,vy,vz\n#a,b,b,b,c,c,c\n#MSun,parsec,parsec,parsec,kms,kms,kms\n"
            + TRIPLE.replace(" ", ","),
            0.00430092,
            -0.00873689,
        ),
        (
            "#mass x y z vx vy vz\n#kg m m m m * s**-1 m * s**-1 m * s**-1\n"
            "4e+30 -1.5e+16 0 0 0 -65.6 0\n4e+30 1.5e+16 0 0 0 65.6 0\n2e+29 0 1.8e+17 0 -54 0 0\n",
            6.6743e-11,
            -1.868245e34,
        ),
        ("# Two stars of 2 Msun, 1 pc apart, rescaled\nm x y z vx vy vz\n" + TRIPLE, 1, -4.057684),
    ],
    ids=["ecsv", "ecsv in block style", "amuse csv", "amuse txt", "amounts are no units"],
)
def test_units_in_comments_are_read(load, content, G, energy):
    model = load(content)
    found = (model.bodies.kinetic_energy + reference.potential_energy(model.bodies, 0)) / model.G
    assert (model.G, found) == pytest.approx((G, energy), rel=1e-6)


def test_units_are_kept_with_columns(load):
    unknown_names = earth(" (Msun)", " (AU)", " (km/s)").replace("mass", "weight")
    assert circularity(load(unknown_names, columns="m,x,y,z,vx,vy,vz")) == pytest.approx(1, abs=1e-4)
    model = load(earth("", "", ""), columns="m[Msun],x[AU],y,z,vx[km/s],vy,vz")
    assert circularity(model) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (earth(" (stone)", " (AU)", " (km/s)"), "'stone', which labels mass, is not a known unit of mass"),
        (earth(" (kg)", " (km/s)", " (km/s)"), "'km/s', which labels x, is not a known unit of length"),
        (earth("", " (AU)", " (km/s)"), "none of mass, so G does not follow"),
        (earth("_msunh", "_kpch", "_kms"), "'msunh', which labels mass"),
        (ECSV.replace("solMass", "solMass / littleh"), "'solMass / littleh', which labels mass"),
        ("# masses in 1e10 Msun, and so on\n" + earth("", "", ""), r"line 1: this speaks of units \(Msun"),
        ("# lengths in m\n" + earth("", "", ""), "line 1: this speaks of units"),
        ("# distances in Earth radii\n" + earth("", "", ""), "line 1: this speaks of units"),
        ("# unit_length = 3.086e21\n" + earth("", "", ""), "line 1: this speaks of units"),
        ("Positions are in parsecs\n" + earth("", "", ""), "line 1: this speaks of units"),
        (earth("", "", "") + "# 1 length unit = 3 kpc\n", "line 4: this speaks of units"),
        ("# G = 4*pi^2\n" + earth("", "", ""), "line 1: this speaks of units"),
        ("#m x y vx vy\n#kg m m m s-1 m s-1\n1 0 0 0 0\n", "line 2: this speaks of units"),
        ("m,x (km),y (AU),z,vx,vy,vz\n1,0,0,0,0,0,0\n", "z has no unit"),
        ("m,x,y,vx,vy,unit\n1,0,0,0,0,kg\n1,1,0,0,0,stone\n", "line 3: 'stone' is not a known unit"),
        ("m (kg),x,y,vx,vy,unit\n1,0,0,0,0,Msun\n", "disagree about the mass"),
    ],
)
def test_units_that_cannot_be_honoured_are_refused(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


def test_G_beside_units(load):
    content = earth(" (Msun)", " (AU)", " (km/s)")
    assert "a unit of time is 4.74 years" in "".join(load(content).notes)
    agreeing, doubled = load(content, G=887), load(content, G=1774.3)
    assert (agreeing.G, agreeing.warnings, doubled.G) == (887, (), 1774.3)
    assert "2 times as strong" in doubled.warnings[0]
    with pytest.raises(UsageError, match=r"the value in au, years and solar masses.*make it 887"):
        load(content, G=39.478)
    assert "as they stand" in load(content.replace("Msun", "Msun/h"), G=887).warnings[0]


@pytest.mark.parametrize(
    ("content", "what"),
    [
        ("2\n3\n0.0\n0.5\n0.5\n0 0 0\n1 0 0\n0 0 0\n0 1 0\n", "NEMO ASCII"),
        ("set SnapShot\n  double PhaseSpace[2][2][3] 0.5 0 0 0 0.5\n    0 -0.5 0 0 0 -0.5 0\ntes\n", "NEMO"),
        ("begin\npoint 1 0.5 0 0 0.5\nspin 3\nkind star\nend\n", "no format that is read"),
        ("JDTDB\n X Y Z\n VX VY VZ\n$$SOE\n X = 1 Y = 0 Z = 0\n$$EOE\n", "Horizons"),
        (struct.pack("<i256xi", 256, 256), r"Gadget binary snapshot \(format 1"),
        (struct.pack(">i4s2i", 8, b"HEAD", 264, 8), r"Gadget binary snapshot \(format 2"),
        (b"PK\x03\x04" + bytes(40), "Excel"),
        ('[{"mass": 1, "x": 0}]', "JSON"),
        (np.arange(70.0).tobytes(), "binary"),
        ("Dear reader", "no table of numbers"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_format_that_is_not_read_is_named_with_those_that_are(load, content, what):
    with pytest.raises(UsageError, match=rf"(?s){what}.*text table.*Tipsy, Gadget HDF5"):
        load(content)


@pytest.mark.parametrize("piece", ["(", "[", " ", '"', "#", "1", "1,", " #", "x_", "1.", "\t"])
@pytest.mark.parametrize(
    "before", ["", HEADER, HEADER + ROWS + "D,1,1,1,1,1,1,"], ids=["alone", "row", "cell"]
)
def test_a_very_long_line_gets_a_short_message(load, before, piece):
    with pytest.raises(UsageError) as refusal:
        load(before + piece * 200_000 + "!x,\n" + "?")
    assert len(str(refusal.value)) < 400


def test_the_limit_on_bodies_holds_for_tables(load):
    with pytest.raises(UsageError, match="At most 3"):
        load(HEADER + ROWS, max_bodies=3)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("m,x,y,z,vx,vy,vz", "has 8 columns, and --columns names 7"),
        ("_,m,x,y,z,vx,vy,_", "must name vz once"),
    ],
)
def test_columns_that_do_not_fit_are_refused(load, columns, message):
    with pytest.raises(UsageError, match=message):
        load(ROWS, columns=columns)


def test_a_bad_radius_or_colour_costs_only_a_warning(load):
    model = load("name,m,x,y,vx,vy,radius,color\nA,1,0,0,0,0,-1,gold\nB,1,1,0,0,1,2,golden\n")
    assert (model.looks.name.tolist(), model.looks.radius, model.looks.color) == (["A", "B"], None, None)
    assert "line 2: the radius is negative" in model.warnings[0]
    assert "line 3: 'golden' is not a colour" in model.warnings[1]
