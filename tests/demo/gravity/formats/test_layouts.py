"""The same bodies in every format and order of columns, and files that other programs wrote."""

import gzip
import struct

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interop.demo.gravity import galaxy, loading, reference
from interop.errors import UsageError

ROWS = np.random.default_rng(0).normal(size=(30, 7)).astype("f4").astype(float)
ROWS[:, 0] = np.abs(ROWS[:, 0])


def table(rows=ROWS, separator=" "):
    return "".join(separator.join(map(repr, row)) + "\n" for row in rows.tolist()).encode()


def tipsy(order="<", rows=ROWS, counts=(5, 10, 15)):
    parts = zip(np.split(rows, [5, 15]), (12, 9, 11), strict=True)
    records = [np.pad(part, [(0, 0), (0, width - 7)]).astype(f"{order}f4").tobytes() for part, width in parts]
    return struct.pack(f"{order}d6i", 0, sum(counts), 3, *counts, 77) + b"".join(records)


def gadget(path, rows=ROWS, **header):
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs.update({"NumPart_ThisFile": [0, 10, 20, 0, 0, 0], **header})
        for name, part in zip(("PartType1", "PartType2"), np.split(rows, [10]), strict=True):
            file[f"{name}/Masses"], file[f"{name}/Coordinates"] = part[:, 0], part[:, 1:4]
            file[f"{name}/Velocities"] = part[:, 4:]
    return path


def load(folder, content, **options):
    (folder / "bodies").write_bytes(content)
    return loading.load(folder / "bodies", **options)


def rows_of(model):
    return np.column_stack(list(vars(model.live[0].bodies).values()))


def damaged(row, column, value):
    rows = ROWS.copy()
    rows[row, column] = value
    return rows


@pytest.mark.parametrize(
    "content",
    [
        table(),
        table(separator=","),
        table(separator=";").replace(b".", b",").replace(b"\n", b"\r\n"),
        table(np.roll(ROWS, -1, axis=1), "\t"),
        b"30\n3\n0.0\n" + table(np.column_stack([np.arange(30), ROWS])),
        b"# m,x,y,z,vx,vy,vz\n" + table(),
        b"% Column order: x [au] y [au] z [au] vx [km/s] vy vz m [Msun]\n" + table(np.roll(ROWS, -1, axis=1)),
        b"mass_kg,x_m,vx_ms,y_m,vy_ms,z_m,vz_ms\n" + table(ROWS[:, [0, 1, 4, 2, 5, 3, 6]], ","),
        b"# x and y span the ecliptic\n" * 500 + table().replace(b"\n", b"  # a star\n"),
        b"0,1,2,3,4,5,6\n" + table(separator=","),
        b"Sun " + table().strip().replace(b"\n", b"\nEarth "),
        table(separator="\t\t"),
        tipsy("<"),
        tipsy(">"),
        tipsy()[:28] + tipsy()[32:],
    ],
    ids=lambda content: repr(content[:24]),
)
def test_every_layout_gives_the_same_bodies(tmp_path, content):
    assert (rows_of(load(tmp_path, content)) == ROWS).all()


@pytest.mark.parametrize("content", [table(), tipsy()], ids=["table", "tipsy"])
def test_gzip(tmp_path, content):
    path = tmp_path / "bodies.gz"
    path.write_bytes(gzip.compress(content))
    assert (rows_of(loading.load(path)) == ROWS).all()
    path.write_bytes(gzip.compress(content)[:-40])
    with pytest.raises(UsageError, match=r"bodies\.gz"):
        loading.load(path)


def test_columns_settle_an_order_that_is_in_doubt(tmp_path):
    content = table(np.abs(ROWS[:, ::-1]))
    with pytest.raises(UsageError, match=r"in doubt.*--columns"):
        load(tmp_path, content)
    assert (rows_of(load(tmp_path, content, columns="vz,vy,vx,z,y,x,m")) == np.abs(ROWS)).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table() + b"1 2 3\n" + table(), "line 31: 3 values"),
        (table(damaged(4, 2, np.nan)), "line 5: .*nan"),
        (table(damaged(4, 0, -1)), "line 5: the mass -1 is negative"),
        (b"2000000000\n" + table(), "line 1: it claims 2,000,000,000 bodies, and the file holds 30"),
        (tipsy()[:-40], "claims 30 bodies.*cut short"),
        (b"# N = 31\n" + table(), "line 1: it claims 31 bodies"),
        (b"1.5 0 0\n" + table(), "line 1: this is unlike the rows below"),
        (table(ROWS[:1]) + table(separator=","), "line 1: this is unlike the rows below"),
        (b"a,b,c,d,e,f,g\n" + table(separator=","), "lacks mass, x, y, z, vx, vy, vz.*--columns"),
        (b"weight x vx y vy z v z\n" + table(), "lacks mass, vz.*--columns"),
        (b"1 0 0 0 0 0 0\n-0.1 1 0 0 0 1 0.2\n0.3 -2 0 0 0 -0.7 0.1\n", "in doubt"),
        (tipsy()[:-4], "claims 30 bodies.*cut short"),
        (tipsy(counts=(5, 10, 2 * 10**9)), "claims 2,000,000,015 bodies"),
        (tipsy(rows=damaged(17, 5, np.inf)), "star particle 2: vy is inf"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_damage_is_named(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, content)


@given(st.integers(0, 80), st.binary(max_size=4))
def test_a_damaged_tipsy_file_gives_finite_numbers_or_a_message(tmp_path_factory, place, damage):
    content = bytearray(tipsy())
    content[place : place + len(damage)] = damage
    try:
        model = load(tmp_path_factory.getbasetemp(), content)
    except UsageError as error:
        assert "bodies" in str(error)
    else:
        assert np.isfinite([*rows_of(model).flat, model.longest_dt, model.time_per_second]).all()


def test_gadget_with_its_units_and_dark_matter(tmp_path):
    units = {"UnitLength_in_cm": 3.085678e21, "UnitMass_in_g": 1.989e43, "UnitVelocity_in_cm_per_s": 1e5}
    model = loading.load(gadget(tmp_path / "a.hdf5", **units))
    assert (rows_of(model) == ROWS).all()
    assert abs(model.G / 43_009 - 1) < 1e-3
    assert (model.live[0].population == galaxy.DARK).tolist() == [True] * 10 + [False] * 20


def test_damaged_gadget_files(tmp_path):
    path = tmp_path / "a.hdf5"
    with pytest.raises(UsageError, match="NumPart_ThisFile claims 11 of type 1"):
        loading.load(gadget(path, NumPart_ThisFile=[0, 11, 20, 0, 0, 0]))
    with pytest.raises(UsageError, match="PartType2, row 2: the mass -1 is negative"):
        loading.load(gadget(path, damaged(12, 0, -1)))
    with pytest.raises(UsageError, match="cut short"):
        load(tmp_path, gadget(path).read_bytes()[:3000])


@pytest.mark.parametrize(
    ("name", "count", "mass"),
    [
        ("dubinski.tab.gz", 81_920, 35.479014),
        ("agora_bulge.dat", 12_500, 4.29661),
        ("karlkes_bodies.csv", 5, 5.00021e29),
        ("bonsai_model3_child_compact.tipsy", 22_000, 97.27809),
        ("changa_onestar.tbin", 1089, 1.000148),
        ("isolated_32_dm.hdf5", 32_768, 32_768 * 0.00567522),
    ],
)
def test_other_programs_files(outside_data, name, count, mass):
    bodies = loading.read(outside_data / "bodies" / name).bodies
    assert (len(bodies), bodies.mass.sum()) == (count, pytest.approx(mass, rel=1e-6))


@pytest.mark.parametrize(
    ("name", "energies"), [("plummer1024.tab", (0.240063, -0.486869)), ("amuse_plummer1k.in", (0.25, -0.5))]
)
def test_other_programs_clusters_have_their_energies(outside_data, name, energies):
    bodies = loading.read(outside_data / "bodies" / name).bodies
    assert (bodies.kinetic_energy, reference.potential_energy(bodies, 0)) == pytest.approx(energies, abs=1e-6)


def test_gadget_with_an_address_beyond_any_file(tmp_path):
    content = bytearray(gadget(tmp_path / "a.hdf5").read_bytes())
    content[48] = 0  # in the superblock, where an unset address is all ones
    with pytest.raises(UsageError, match="damaged"):
        load(tmp_path, content)
