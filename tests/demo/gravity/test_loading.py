import numpy as np

from interop.demo.gravity import loading


def load(folder, content, **options):
    (folder / "bodies").write_bytes(content)
    return loading.load(folder / "bodies", **options)


def test_a_wrong_constant_of_gravity_is_doubted_and_the_right_one_named(tmp_path):
    sun_and_earth = b"m,x,y,z,vx,vy,vz\n1.989e30,0,0,0,0,0,0\n5.97e24,1.496e11,0,0,0,29780,0\n"
    assert load(tmp_path, sun_and_earth, G=6.6743e-11).warnings == ()
    (at_rest,), (unbound,) = (load(tmp_path, sun_and_earth, G=G).warnings for G in (None, 1e-13))
    assert "6.6743e-11 in SI" in at_rest
    assert "far from bound" in unbound


def test_many_bodies_about_one_star_are_hardly_softened(tmp_path):
    angle, radius = np.arange(500.0), np.linspace(1, 3, 500)
    ring = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    belt = np.column_stack([np.full(500, 1e-9), ring * radius[:, None], ring[:, [1, 0, 2]] * (-1, 1, 0)])
    np.savetxt(tmp_path / "belt.txt", [[1, 0, 0, 0, 0, 0, 0], *belt], header="m x y z vx vy vz")
    assert 0 < loading.load(tmp_path / "belt.txt", has_fixed_steps=True).softening < 0.002
