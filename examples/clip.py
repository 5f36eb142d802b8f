"""A clip of several shots from one script: python clip.py writes clip.mp4."""

import math
from pathlib import Path

import numpy as np

import interop

SOLAR_SYSTEM = Path(__file__).with_name("solar.csv")  # in AU, years and solar masses

with (
    interop.Player("nbody", load=SOLAR_SYSTEM, G=39.478, size=(960, 540), fps=30) as player,
    player.recording("clip.mp4"),
):
    player.set(caption="The solar system, year {time:.1f}", view={"target": "Sun", "distance": 100})
    player.step(45)

    # Every frame may have its own values. This sweeps the camera's distance, and tilts it.
    for share in np.linspace(0, 1, 60):
        eased = (1 - math.cos(math.pi * share)) / 2
        player.set(view={"distance": 100 * 0.08**eased, "elevation": 38 + 42 * eased})
        player.step()

    player.set(caption="Seen from the Earth, Mars makes loops", frame_of="Earth", pace=2)
    player.set(view={"target": "Earth", "distance": 11})
    player.run_until(player.time + 3)

    # A parameter that is not live starts the scene again, and the video goes on.
    player.set(
        load=None, G=None, frame_of=None, bodies=2000, tracers=30_000, units="galactic", view=None, pace=3
    )
    for pericentre in (5, 15, 25):
        player.set(pericentre=pericentre, caption=f"A pass at {pericentre} kpc: {{time}}")
        player.run_until(300)
