"""The zoom path, steering by mouse, and the set's reference in NumPy."""

from __future__ import annotations

import dataclasses
import math

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import canvas
from interop.demo.render.view import View
from interop.demo.scenes.contract import Frame, InputEvent, Scene, SceneInfo
from interop.demo.scenes.mandelbrot import MandelbrotParameters
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import devices, memory, quirks, watchdog
from interop.sharing.gl import shaders
from interop.sharing.shared import SharedTexture
from interop.system import sources

_PATH_SECONDS = 10
_HOME, _HOME_HALF_HEIGHT = complex(-0.6, 0), 1.2
_MAX_HALF_HEIGHT, _FARTHEST = 3, 4
_BURST, _ESCAPED = 4, 12  # as in the kernel
_FLOPS_PER_ITERATION = 12
_MAX_REFERENCE_ITERATIONS = 5000  # more would take NumPy minutes. The default stays below it at any zoom
_CHECKED_SIDE = 96  # rows, and columns, of the texture that are compared
_TOLERANCE_LEVELS, _OUTLIERS = 6, 0.002  # of 255; and the share of values that may differ by more
_MIN_STEADY_SHARE = 0.05  # of the pixels, for the comparison to mean something
_SHADES, _SHADES_PER_ROOT = 1024, 150
_STOPS = np.array(
    [(2, 4, 24), (10, 24, 92), (28, 110, 200), (226, 246, 255), (255, 176, 32), (150, 36, 40), (2, 4, 24)]
)
_SHADE_PLACES = np.arange(_SHADES) / _SHADES * (len(_STOPS) - 1)
_PALETTE = np.column_stack(
    [np.interp(_SHADE_PLACES, range(len(_STOPS)), levels / 255) for levels in _STOPS.T]
)


class Mandelbrot(Scene):
    Parameters = MandelbrotParameters  # type: ignore[assignment]
    antialias = False
    input_kinds = ("drag", "scroll", "press")  # with "press", it gets the drags of every button

    def __init__(self, bridge: Bridge, parameters: MandelbrotParameters) -> None:
        device, gl = bridge.device, bridge.gl
        precision = parameters.precision or ("double" if quirks.has_doubles(device) else "single")
        if precision == "double":
            devices.require_doubles(device)
        samples = parameters.samples or (2 if quirks.is_discrete(device) else 1)
        super().__init__(bridge, dataclasses.replace(parameters, precision=precision, samples=samples))
        self._real = np.float64 if precision == "double" else np.float32
        self._lanes = 16 if quirks.suits_cpu_kernels(device) else 2
        defines = {
            "DOUBLE": int(precision == "double"),
            "LANES": self._lanes,
            "SHADES": _SHADES,
            "SHADES_A_ROOT": _SHADES_PER_ROOT,
        }
        self._kernel = bridge.program(sources.kernel("mandelbrot"), defines).mandelbrot
        palette = np.column_stack([_PALETTE, np.ones(_SHADES)])
        self._palette = memory.upload(bridge.queue, palette.astype(np.float32))
        self._array = gl.vertex_array(shaders.shipped(gl, "picture"), [])
        self._texture: SharedTexture
        self._destination = parameters.real, parameters.imaginary, parameters.zoom
        self.reset()

    def reset(self) -> None:
        self._centre, self._half_height = _HOME, _HOME_HALF_HEIGHT
        self._slider_middle: complex | None = None  # None is the centre. It stays while the sliders pan
        self.duration_seconds = _PATH_SECONDS  # None once the viewer steers

    def demo_info(self) -> SceneInfo:
        unused = dict.fromkeys(("camera", "view"), "this picture is flat")
        if self.parameters.zoom > (deepest := _HOME_HALF_HEIGHT / self._least_half_height):
            unused["zoom"] = f"at this size, {self.parameters.precision} precision stops at {deepest:.2g}"
        if self.duration_seconds:
            return SceneInfo(unused=unused)
        zoom = min(max(_HOME_HALF_HEIGHT / self._half_height, 1), 1e13)
        place = {"real": self._centre.real, "imaginary": self._centre.imag, "zoom": zoom}
        return SceneInfo(unused=unused, steered_to=(place, _PATH_SECONDS))

    def demo_configure(self, fps: float, pace: float) -> None:
        """Once the path has been left, go straight to a destination that a program sets."""
        given, earlier = self.parameters, self._destination
        self._destination = given.real, given.imaginary, given.zoom
        for name, new, old in zip(("real", "imaginary", "zoom"), self._destination, earlier, strict=True):
            if new != old and not self.duration_seconds:
                self.demo_steer(name, new)

    def demo_view(self) -> dict[str, tuple[float, float, float]]:
        """Return the view as sliders. Those that pan reach only as far as can be seen."""
        middle = self._centre if self._slider_middle is None else self._slider_middle
        reach = 2 * self._half_height
        half_heights = self._half_height, _MAX_HALF_HEIGHT, self._least_half_height
        zoom, least, most = (_HOME_HALF_HEIGHT / half_height for half_height in half_heights)
        return {
            "real": (self._centre.real, middle.real - reach, middle.real + reach),
            "imaginary": (self._centre.imag, middle.imag - reach, middle.imag + reach),
            "zoom": (zoom, least, most),
        }

    def demo_steer(self, name: str, value: float) -> None:
        centre = self._centre
        if name == "zoom":
            self._look_at(centre, _HOME_HALF_HEIGHT / value)
            return
        middle = centre if self._slider_middle is None else self._slider_middle
        moved = complex(value, centre.imag) if name == "real" else complex(centre.real, value)
        self._look_at(moved, self._half_height)
        self._slider_middle = middle

    def _look_at(self, centre: complex, half_height: float) -> None:
        """Leave the path."""
        self._centre = complex(*np.clip([centre.real, centre.imag], -_FARTHEST, _FARTHEST))
        self._half_height = max(half_height, self._least_half_height)
        self._slider_middle = self.duration_seconds = None

    def resize(self, size: tuple[int, int]) -> None:
        for old in self.shared:
            old.close()
        self._size, self._texture = size, self.bridge.texture(size, access="write")
        self.shared = (self._texture,)

    @property
    def _least_half_height(self) -> float:
        """The half height below which neighbouring pixels would be the same number."""
        return float(np.finfo(self._real).eps) * self._size[1]

    def step(self, frame: Frame) -> None:
        if self.duration_seconds is None:
            return
        share = min(frame.seconds / _PATH_SECONDS, 1)
        eased = (share + share * share * (3 - 2 * share)) / 2
        depth = min(self.parameters.zoom, _HOME_HALF_HEIGHT / self._least_half_height)
        self._half_height = _HOME_HALF_HEIGHT / depth**eased
        # The target drifts from where it stands in the whole set to the middle of the picture.
        target = complex(self.parameters.real, self.parameters.imaginary)
        self._centre = target + (_HOME - target) * self._half_height / _HOME_HALF_HEIGHT * (1 - eased) ** 3

    def on_input(self, event: InputEvent) -> bool:
        if event.kind == "drag":
            self._look_at(self._centre - complex(event.dx, event.dy) * self._half_height, self._half_height)
        elif event.kind == "scroll":  # about the point under the cursor
            closer = min(max(self._half_height / 1.3**event.dy, self._least_half_height), _MAX_HALF_HEIGHT)
            self._look_at(self._centre + complex(event.x, event.y) * (self._half_height - closer), closer)
        return event.kind != "press"

    def _grid(self) -> tuple[complex, float, int]:
        """Return the lower left corner, the size of a pixel, and the most iterations."""
        spacing = 2 * self._half_height / self._size[1]
        doublings = max(math.log2(_HOME_HALF_HEIGHT / self._half_height), 0)
        iterations = self.parameters.iterations or round(200 + 70 * doublings)
        return self._centre - complex(*self._size) * spacing / 2, spacing, iterations

    def paint(self, view: View) -> None:
        self._paint()

    def _paint(self) -> None:
        corner, spacing, iterations = self._grid()
        width, height = self._size
        group = (4, 1) if self._lanes > 2 else (8, 8)
        watchdog.launch_in_tiles(
            self.bridge.queue,
            self._kernel,
            (memory.round_up(math.ceil(width / self._lanes), group[0]), memory.round_up(height, group[1])),
            group,
            self._texture.cl,
            self._palette,
            *map(self._real, (corner.real, corner.imag, spacing)),
            *map(np.int32, (iterations, self.parameters.samples)),
            flops_per_item=self._lanes * self.parameters.samples**2 * iterations * _FLOPS_PER_ITERATION,
            double=self._real is np.float64,
        )

    def draw(self, view: View) -> None:
        self.bridge.gl.enable_only(moderngl.NOTHING)
        self._texture.gl.use(0)
        self._array.render(vertices=3)

    def summary(self) -> dict[str, object]:
        return {
            "precision": self.parameters.precision,
            "centre": [self._centre.real, self._centre.imag],
            "zoom": _HOME_HALF_HEIGHT / self._half_height,
            "iterations": self._grid()[2],
        }

    def _colors(self, pixels: NDArray[np.complex128]) -> NDArray[np.float64]:
        """Return the colours of pixels given as column + row·i, or NaN where that takes too many iterations."""
        corner, spacing, iterations = self._grid()
        steps = (np.arange(self.parameters.samples) + 0.5) / self.parameters.samples
        c = (corner + (pixels.reshape(-1, 1) + (steps + 1j * steps[:, None]).ravel()) * spacing).ravel()
        colors, z, running = np.zeros((len(c), 3)), np.zeros_like(c), np.arange(len(c))
        for done in range(_BURST, min(iterations, _MAX_REFERENCE_ITERATIONS) + _BURST, _BURST):
            for _ in range(_BURST):
                z = z * z + c
            size = z.real**2 + z.imag**2
            out = size >= _ESCAPED
            time = np.maximum(done + 4 - np.log2(np.log2(size[out])), 0)
            colors[running[out]] = _PALETTE[(np.sqrt(time) * _SHADES_PER_ROOT).astype(int) % _SHADES]
            z, c, running = z[~out], c[~out], running[~out]
        if iterations > _MAX_REFERENCE_ITERATIONS:
            is_in_cardioid = np.abs(1 - np.sqrt(1 - 4 * c)) < 1  # from which no point ever escapes
            colors[running[~is_in_cardioid]] = np.nan
        return colors.reshape(*pixels.shape, -1, 3).mean(axis=-2)

    def verify(self) -> list[Check]:
        """Compare only where the colour is steady. Near the set's edge, the position's last bit decides it."""
        width, height = self._size
        rows, columns = (
            np.unique(np.linspace(0, side - 1, _CHECKED_SIDE).astype(int)) for side in (height, width)
        )
        got = np.frombuffer(self._texture.gl.read(), np.uint8).reshape(height, width, 4)[rows][:, columns, :3]
        pixels = columns + 1j * rows[:, None]
        expected = self._colors(pixels) * 255
        nudge = 16 * float(np.finfo(self._real).eps) / self._grid()[1]
        wobble = np.max(
            [np.abs(self._colors(pixels + nudge * way) * 255 - expected) for way in (1, -1, 1j, -1j)],
            axis=(0, 3),
        )
        steady = wobble < _TOLERANCE_LEVELS / 2
        is_at_precision_limit = steady.mean() < _MIN_STEADY_SHARE and self._half_height < _HOME_HALF_HEIGHT
        if is_at_precision_limit:
            self.reset()
            with self.bridge.acquire(self._texture):
                self._paint()
            return self.verify()
        return [Check.compare("texture", got[steady], expected[steady], _TOLERANCE_LEVELS, _OUTLIERS)]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        width, height = view.size
        colors = self._colors(np.arange(width) + 1j * np.arange(height)[:, None])
        # Nearly all points that outlast the reference are in the set, and black.
        return np.flipud(np.nan_to_num(colors))

    def close(self) -> None:
        canvas.release(self._array)
