"""Stars, planets and moons at their true size, which take the place of their points of light as the camera nears."""

from __future__ import annotations

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity.bodies import Floats, lengths
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.demo.render import canvas
from interop.demo.render.view import View
from interop.demo.scenes.nbody.trails import MAX_MARKED, read_positions
from interop.sharing.gl import shaders
from interop.system.tables import units

_MIN_STAR_GM = 1e19  # in SI units, about that of the lightest star
_MIN_STAR_SHARE = 0.05  # of the heaviest body's mass, where the units are unknown
_LIGHT_WITHOUT_STAR = np.array([-0.6, 0.48, 0.64])
# Radii in thousandths of the picture's height.
_MIN_RADIUS = 3.5
_FADE_OF_ALL = 0.4, 2  # a typical body's, between which all points give way to globes
_FADE_OF_ONE = 3, 10  # a body's own, between which its globe appears over its point


def true_radii(model: Model) -> Floats | None:
    """Return the radii in the positions' unit, or None if they can only be sizes for the eye.

    Radii with no unit are in the positions', or else in km if the largest body would swallow most of the others.
    """
    radius = model.looks.radius if model.looks else None
    if radius is None or not radius.any():
        return None
    length = units.parse(model.length_unit)
    if length and model.radius_unit_metres:
        return radius * (model.radius_unit_metres / length.si)
    apart = lengths(model.bodies.position - model.bodies.position[radius.argmax()])
    room = np.median(apart[apart > 0]) if apart.any() else np.inf
    scales = (1, 1000 / length.si) if length else (1,)
    return next((radius * scale for scale in scales if radius.max() * scale < room), None)


def _fade(value: float, ends: tuple[float, float]) -> float:
    share = float(np.interp(np.log(value), np.log(ends), (0, 1)))
    return share * share * (3 - 2 * share)


class Globes:
    """Draws the largest bodies. `radii` has a row for every body, in the device's unit of length."""

    def __init__(
        self,
        gl: moderngl.Context,
        model: Model,
        simulation: Simulation | Hermite,
        radii: Floats,
        styles: NDArray[np.float32],
    ) -> None:
        self._gl, self._simulation, self.radii = gl, simulation, radii
        self._bodies = np.argsort(-radii, kind="stable")[: min(MAX_MARKED, np.count_nonzero(radii))]
        light = styles[self._bodies, :3]
        self._tints = (light / light.max(axis=1, keepdims=True)) ** (1 / 2.2)
        mass, length = model.bodies.mass[self._bodies], units.parse(model.length_unit)
        if length and model.time_unit_seconds:
            self._is_star = mass * length.si**3 / model.time_unit_seconds**2 > _MIN_STAR_GM
        else:
            self._is_star = mass > _MIN_STAR_SHARE * model.bodies.mass.max()
        self._quad = gl.vertex_array(shaders.shipped(gl, "globe"), [])

    def closeness(self, view: View) -> float:
        """Return how far the points have given way to globes, from 0 to 1."""
        typical = np.median(self.radii[self._bodies]) * view.focal_pixels / view.distance
        return _fade(float(typical) * 1000 / min(view.size), _FADE_OF_ALL)

    def draw(self, view: View) -> None:
        # Relative to the camera's target and in float64, since a planet is a millionth of its distance from the sun.
        axes = view.matrix[:3, [0, 1, 3]].astype(float) * (1, 1, -1)
        relative = read_positions(self._simulation, self._bodies) - np.array(view.centre)
        seen = relative @ (axes / np.linalg.norm(axes, axis=0)) - (0, 0, view.distance)
        gl, thousandth, closeness = self._gl, min(view.size) / 1000, self.closeness(view)
        absorbed = {merger.body for merger in self._simulation.mergers}
        gl.enable_only(moderngl.BLEND)
        gl.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA
        view.target.use()
        for number in np.argsort(seen[:, 2]):
            depth, radius = -seen[number, 2], self.radii[self._bodies[number]]
            if depth <= radius or self._bodies[number] in absorbed:
                continue
            pixels = view.focal_pixels * radius / np.sqrt(depth**2 - radius**2)
            if opacity := max(closeness, _fade(pixels / thousandth, _FADE_OF_ONE)):
                centre = seen[number, :2] * view.focal_pixels / depth + np.divide(view.size, 2)
                shaders.set_uniforms(
                    self._quad.program,
                    picture=view.size,
                    disc=(*centre, max(pixels, _MIN_RADIUS * thousandth)),
                    tint=tuple(self._tints[number]),
                    to_light=tuple(self._direction_to_light(seen, number)),
                    opacity=opacity,
                )
                self._quad.render(moderngl.TRIANGLE_STRIP, vertices=4)
        gl.disable(moderngl.BLEND)

    def _direction_to_light(self, seen: Floats, number: int) -> Floats:
        if self._is_star[number]:
            return np.zeros(3)
        to_stars = seen[self._is_star] - seen[number]
        to_stars = to_stars[lengths(to_stars) > 0]
        if not len(to_stars):
            return _LIGHT_WITHOUT_STAR
        mean = (
            lengths(to_stars) ** -3 @ to_stars
        )  # each by its flux, so that no nearer star takes over at once
        return mean / np.linalg.norm(mean)

    def close(self) -> None:
        canvas.release(self._quad)
