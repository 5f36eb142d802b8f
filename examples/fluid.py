"""A fluid that the mouse stirs. OpenCL moves dye in a shared texture, and GL shows it.

interop run fluid.py
interop run fluid.py --verify --frames 100
"""

import colorsys
import math
from pathlib import Path

import numpy as np
import pyopencl.array

import interop

SIDE, DYE_SIDE = 128, 512
STEPS_PER_SECOND = 60


class Fluid(interop.Scene):
    chaotic = True
    input_kinds = ("press", "drag", "release")

    class Parameters:
        strength: float = interop.parameter(
            0.6, "How hard the spoon pushes.", minimum=0, maximum=2, live=True
        )
        sweeps: int = interop.parameter(
            30, "Sweeps of the pressure solver.", minimum=0, maximum=100, live=True
        )

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared = [bridge.texture((DYE_SIDE, DYE_SIDE), dtype="f4") for _ in range(2)]
        self.kernels = bridge.program(Path(__file__).with_suffix(".cl"), {"SIDE": SIDE})
        self.velocity, self.moved, self.pressure = (
            pyopencl.array.zeros(bridge.queue, (SIDE, SIDE, count), np.float32) for count in (2, 2, 1)
        )
        self.spoon = np.full(2, SIDE / 2)
        self.pointer = None  # where the mouse holds the spoon. Otherwise it stirs by itself

    def on_input(self, event):
        self.pointer = None if event.kind == "release" else (event.x, event.y)
        return True

    def step(self, frame):
        steps = frame.steps(STEPS_PER_SECOND)
        for step in steps:
            seconds = step / STEPS_PER_SECOND
            target = self.pointer or (0.6 * math.sin(2.1 * seconds), 0.6 * math.sin(1.3 * seconds))
            movement = (np.array(target) + 1) * SIDE / 2 - self.spoon
            if self.pointer:  # the mouse moves once a frame, so the frame's steps share its movement
                movement /= steps.stop - step
            self.spoon += movement
            push = self.parameters.strength * (2 * movement).clip(-3, 3)
            self.stir(push, colorsys.hsv_to_rgb(seconds / 5 % 1, 0.8, 1))

    def stir(self, push, colour):
        kernels, grid = self.kernels, (self.bridge.queue, (SIDE, SIDE), None)
        velocity, moved, pressure = self.velocity.data, self.moved.data, self.pressure.data
        kernels.move_velocity(*grid, velocity, moved, self.spoon, push)
        for half_sweep in range(2 * self.parameters.sweeps):
            kernels.relax(*grid, moved, pressure, half_sweep % 2)
        kernels.project(*grid, moved, pressure, velocity)
        kernels.move_dye(
            self.bridge.queue, (DYE_SIDE, DYE_SIDE), None, velocity, *self.shared, self.spoon, colour
        )
        self.shared.reverse()

    def draw(self, view):
        self.shared[0].draw(view)

    def arrays(self):
        return {"velocity": self.velocity.get()}

    def verify(self):
        """What flows into a cell must flow out of it, so the flow must curl far more than it spreads."""
        across, up = self.velocity.get().transpose(2, 0, 1)
        divergence = np.roll(across, -1, axis=1) - across + np.roll(up, -1, axis=0) - up
        curl = up - np.roll(up, 1, axis=1) - across + np.roll(across, 1, axis=0)
        ratio = float(divergence.std() / curl.std())
        return [
            interop.Check("divergence", ratio < 0.1, f"it is {ratio:.1%} of the curl, and 10% is allowed")
        ]
