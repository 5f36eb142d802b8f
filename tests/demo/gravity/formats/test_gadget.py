"""Made-up snapshots, laid out as each program's source or manual says."""

import gzip

import h5py
import numpy as np
import pytest

from interop.demo.gravity import galaxy
from interop.demo.gravity.formats import gadget
from interop.errors import UsageError

ROWS = np.random.default_rng(0).uniform(0.5, 1.5, size=(12, 7))
NAMES = ("Masses", "Coordinates", "Velocities")
SWIFT_UNITS = {
    "Unit length in cgs (U_L)": [3.08567758e21],
    "Unit mass in cgs (U_M)": [1.98841e43],
    "Unit time in cgs (U_t)": [3.08567758e16],
}


def fields(rows=ROWS, names=NAMES):
    return dict(zip(names, (rows[:, 0], rows[:, 1:4], rows[:, 4:]), strict=True))


def write(path, types=None, groups=None, **header):
    with h5py.File(path, "w") as file:
        for name, attributes in {"Header": header, **(groups or {})}.items():
            file.require_group(name).attrs.update(attributes)
        for number, datasets in ({1: fields()} if types is None else types).items():
            file.create_group(f"PartType{number}").update(datasets)
    return path


def read(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return gadget.read(path, data, 2**26)


def rows_of(result):
    return np.column_stack([result.bodies.mass, result.bodies.position, result.bodies.velocity])


def test_swift_has_seven_types_and_black_holes_with_two_masses(tmp_path):
    black_hole = fields(ROWS[6:7], ("DynamicalMasses", *NAMES[1:])) | {"SubgridMasses": [1e-3]}
    types = {2: fields(ROWS[:3]), 4: fields(ROWS[3:6]), 5: black_hole, 6: fields(ROWS[7:])}
    result = read(write(tmp_path / "a.hdf5", types, {"Units": SWIFT_UNITS}, MassTable=[0.0] * 7))
    assert (rows_of(result) == ROWS).all()
    assert result.description == "SWIFT HDF5 (3 background dark, 3 star, 1 black hole, 5 neutrino)"
    assert (result.population != galaxy.DARK).tolist() == [False] * 3 + [True] * 3 + [False] * 6
    assert result.warnings == ()


@pytest.mark.parametrize(
    "types",
    [
        {4: fields(names=("Mass", "Coordinates", "Velocity"))},
        {1: fields() | {"Masses": ROWS[:, :1]}},
        {2: fields(ROWS[:4]), 10: fields(ROWS[4:]), 3: {}},
    ],
    ids=["singular", "masses in a column", "type 10"],
)
def test_other_names_and_types(tmp_path, types):
    assert (rows_of(read(write(tmp_path / "a.hdf5", types, MassTable=[0.0] * 6))) == ROWS).all()


@pytest.mark.parametrize(
    ("groups", "constant"),
    [
        ({"Header": {"Gravitational_Constant_In_Code_Inits": 43007.1}}, 43007.1),
        (
            {
                "Header": {
                    "UnitLength_In_CGS": 3.085678e18,
                    "UnitMass_In_CGS": 1.989e33,
                    "UnitVelocity_In_CGS": 1e5,
                }
            },
            4.3022e-3,
        ),
        ({"Parameters": {"GravityConstantInternal": 1.0}}, 1),
        ({"Units": SWIFT_UNITS}, 43009),
        (
            {
                "Units": SWIFT_UNITS | {"Unit mass in cgs (U_M)": [2 * 1.98841e43]},
                "InternalCodeUnits": SWIFT_UNITS,
                "PhysicalConstants/InternalUnits": {"newton_G": [1.0]},
            },
            2,
        ),
    ],
)
def test_each_programs_units_give_the_constant_of_gravity(tmp_path, groups, constant):
    found = read(write(tmp_path / "a.hdf5", groups=groups)).G
    assert found == pytest.approx(constant, rel=1e-4)


@pytest.mark.parametrize(
    ("groups", "length", "speed"),
    [
        ({"Header": {"Time": 0.25, "Redshift": 3, "HubbleParam": 0.7}}, 0.25, 0.5),
        ({"Header": {"Time": 0.25}, "Parameters": {"ComovingIntegrationOn": 1}}, 0.25, 0.5),
        ({"Header": {"Time": 0.25, "Redshift": 3, "ComovingIntegrationOn": 0}}, 1, 1),
        ({"Header": {"Time": 0.25, "Redshift": 0}}, 1, 1),
        (
            {"Header": {"Time": [2e-3], "Scale-factor": [0.25]}, "Cosmology": {"Cosmological run": [1]}},
            0.25,
            1,
        ),
    ],
)
def test_comoving_values_are_made_physical(tmp_path, groups, length, speed):
    result = read(write(tmp_path / "a.hdf5", groups=groups))
    assert (rows_of(result) == ROWS * np.repeat([1, length, speed], [1, 3, 3])).all()
    assert any("a = 0.25" in warning for warning in result.warnings) == (length != 1)


def test_a_datasets_own_power_of_the_scale_factor_is_used(tmp_path):
    path = write(tmp_path / "a.hdf5", Time=0.25, Redshift=3)
    with h5py.File(path, "r+") as file:
        file["PartType1/Velocities"].attrs["a_scaling"] = -1.0
    assert (read(path).bodies.velocity == 4 * ROWS[:, 4:]).all()


@pytest.mark.parametrize(
    ("types", "header", "words"),
    [
        ({1: fields(), 3: {"TracerID": [1, 2]}}, {"NumPart_ThisFile": [0, 12, 0, 2]}, "2 tracers"),
        (None, {"NumPart_ThisFile": [0, 10]}, "holds 12. All are read"),
        (None, {"NumPart_Total": [0, 99]}, "claims 99 of type 1, and 12"),
        (None, {"NumFilesPerSnapshot": 4}, "one of 4 files. Only it is read"),
        (None, {"MassTable": [0, 2.0]}, "differ from Header/MassTable's 2"),
    ],
)
def test_what_is_left_out_or_disagrees_is_said(tmp_path, types, header, words):
    result = read(write(tmp_path / "a.hdf5", types, **header))
    (warning,) = result.warnings
    assert words in warning
    assert len(result.bodies) == 12


def at(position):
    return {1: fields(np.column_stack([np.ones(len(position)), position, np.zeros_like(position)]))}


HALO = np.random.default_rng(0).normal(size=(400, 3))
EVERYWHERE = np.random.default_rng(0).uniform(0, 100, size=(400, 3))


@pytest.mark.parametrize(
    ("position", "header"),
    [
        (HALO + np.array([0, 50, 99]), {}),
        (HALO + 2.5, {}),
        (HALO[:2] - HALO[:2].mean(axis=0), {}),
        (HALO, {"BoxSize": [100.0, 50.0, 20.0]}),
        (HALO, {"Time": 0.25, "Redshift": 3}),
    ],
    ids=["on two edges", "a few are over", "a pair", "oblong", "comoving"],
)
def test_a_halo_across_the_edge_of_its_box_is_put_together(tmp_path, position, header):
    header = {"BoxSize": 100.0, **header}
    result = read(write(tmp_path / "a.hdf5", at(position % header["BoxSize"]), **header))
    found = result.bodies.position / header.get("Time", 1)
    assert found - found[0] == pytest.approx(position - position[0])
    assert "across the edge" in result.notes[0]


@pytest.mark.parametrize("background", [60, 300])
def test_a_zoom_is_put_together_among_its_background(tmp_path, background):
    position = np.vstack([HALO % 100, EVERYWHERE[:background]])
    found = read(write(tmp_path / "a.hdf5", at(position), BoxSize=100.0)).bodies.position[: len(HALO)]
    assert found - found[0] == pytest.approx(HALO - HALO[0])


@pytest.mark.parametrize(
    ("position", "header"),
    [(EVERYWHERE, {}), (HALO + 30, {}), (HALO * 100, {}), (HALO % 100, {"PeriodicBoundariesOn": 0})],
    ids=["fills the box", "within it", "beyond it", "not periodic"],
)
def test_other_bodies_in_a_box_stay_where_they_are(tmp_path, position, header):
    result = read(write(tmp_path / "a.hdf5", at(position), BoxSize=100.0, **header))
    assert ((result.bodies.position == position).all(), result.notes) == (True, ())


def parts(folder, **second):
    header = {"NumFilesPerSnapshot": 3, "NumPart_Total": [4, 8], "Time": 1.0}
    return [
        write(folder / "snap_005.0.hdf5", {0: fields(ROWS[:4]), 1: fields(ROWS[4:6])}, **header),
        write(folder / "snap_005.1.hdf5", **{"types": {1: fields(ROWS[6:])}, **header, **second}),
        write(folder / "snap_005.2.hdf5", {}, NumPart_ThisFile=[0, 0], **header),
    ]


def test_any_part_of_a_snapshot_loads_them_all(tmp_path):
    for path in parts(tmp_path):
        assert (rows_of(read(path)) == ROWS).all()
        path.with_suffix(".hdf5.gz").write_bytes(gzip.compress(path.read_bytes()))
    packed = read(tmp_path / "snap_005.1.hdf5.gz")
    assert packed.description.startswith("Gadget HDF5 in 3 files (4 gas, 8 halo")


def test_parts_that_are_missing_or_foreign_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"snap_005\.1\.hdf5 is of another snapshot"):
        read(parts(tmp_path, Time=2.0)[0])
    with pytest.raises(UsageError, match="claims 8 of type 1, and 3 are there"):
        read(parts(tmp_path, types={1: fields(ROWS[:1])})[0])
    with pytest.raises(UsageError, match=r"lacks endless\.1\.hdf5"):
        read(write(tmp_path / "endless.0.hdf5", NumFilesPerSnapshot=2**31 - 1))
    first, second, _ = parts(tmp_path)
    second.unlink()
    with pytest.raises(UsageError, match=r"lacks snap_005\.1\.hdf5\."):
        read(first)


def virtual(folder, count=12):
    """The first source is mapped whole, as SWIFT does it, and the second by a slice."""
    with h5py.File(folder / "snap.hdf5", "w") as file:
        for name, values in fields().items():
            layout = h5py.VirtualLayout((count, *values.shape[1:]), float)
            first, second = (
                h5py.VirtualSource(f"snap.{index}.hdf5", f"PartType1/{name}", values[:6].shape)
                for index in (0, 1)
            )
            layout[:6], layout[6:12] = first, second[0:6]
            file.require_group("PartType1").create_virtual_dataset(name, layout)
    for index, rows in enumerate(np.split(ROWS, 2)):
        write(folder / f"snap.{index}.hdf5", {1: fields(rows)})
    return folder / "snap.hdf5"


def test_a_virtual_snapshot_is_whole_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    write("snap.0.hdf5", {1: fields(2 * ROWS[:6])})
    assert (rows_of(read(virtual(tmp_path))) == ROWS).all()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.unlink(), r"snap\.\d\.hdf5, which is missing"),
        (lambda path: path.write_bytes(b"junk"), r"snap\.\d\.hdf5 is damaged"),
        (lambda path: write(path, {2: fields()}), "which lacks it"),
        (lambda path: write(path, {1: fields(ROWS[:5])}), "only a part"),
        (lambda path: virtual(path.parent, count=13), "only a part"),
    ],
)
@pytest.mark.parametrize("index", [0, 1])
def test_a_virtual_snapshot_never_gives_zeros_for_a_source(tmp_path, spoil, words, index):
    path = virtual(tmp_path)
    spoil(tmp_path / f"snap.{index}.hdf5")
    with pytest.raises(UsageError, match=words):
        read(path)


def test_a_link_to_another_file_is_followed_or_named(tmp_path):
    other = write(tmp_path / "other.hdf5")
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["PartType1"] = h5py.ExternalLink("other.hdf5", "PartType1")
    assert (rows_of(read(tmp_path / "a.hdf5")) == ROWS).all()
    other.unlink()
    with pytest.raises(UsageError, match=r"other\.hdf5, which is missing"):
        read(tmp_path / "a.hdf5")


@pytest.mark.parametrize(
    ("name", "shape", "words"),
    [
        ("Coordinates", (10**12, 3), "claims 1,000,000,000,000 bodies"),
        ("Coordinates", (12, 10**12), "has the shape"),
        ("Velocities", (10**12, 3), "has the shape"),
        ("Coordinates", (12, 3), "not all of them were written"),
        ("Velocities", (12, 3), "not all of them were written"),
    ],
)
def test_a_dataset_that_only_claims_its_values_is_refused(tmp_path, name, shape, words):
    with h5py.File(write(tmp_path / "a.hdf5"), "r+") as file:
        del file[f"PartType1/{name}"]
        file.create_dataset(f"PartType1/{name}", shape, float, chunks=(4, 3))[:4, :3] = 1
    with pytest.raises(UsageError, match=words):
        read(tmp_path / "a.hdf5")


def test_other_hdf5_is_named_as_such(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["weights"] = ROWS
    with pytest.raises(
        UsageError, match=r"not a snapshot of Gadget, AREPO, GIZMO or SWIFT.*\nIt holds 'weights'"
    ):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        ({}, "has 0 bodies"),
        ({"Coordinates": ROWS[:, 1:4]}, "PartType1/Velocities is missing"),
        (fields() | {"Masses": ROWS[:, 0].astype(complex)}, "not real numbers"),
    ],
)
def test_a_type_without_its_numbers_is_refused(tmp_path, datasets, words):
    with pytest.raises(UsageError, match=words):
        read(write(tmp_path / "a.hdf5", {1: datasets}))


def test_parts_that_were_joined_under_their_old_header_are_whole(tmp_path):
    result = read(write(tmp_path / "a.0.hdf5", NumFilesPerSnapshot=2, NumPart_Total=[0, 12]))
    assert (len(result.bodies), result.warnings) == (12, ())


def test_a_packed_virtual_snapshot_is_refused(tmp_path):
    (tmp_path / "snap.hdf5.gz").write_bytes(gzip.compress(virtual(tmp_path).read_bytes()))
    with pytest.raises(UsageError, match="Unpack it beside them"):
        read(tmp_path / "snap.hdf5.gz")
