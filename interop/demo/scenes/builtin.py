"""The built-in scenes. This imports nothing heavy, since `--help` lists them."""

import importlib

from interop.demo.scenes.description import Description

# Each is a package in this folder. Flags, checks and the suite follow this order.
_NAMES = (
    "simplegl",
    "nbody",
    "particles",
    "mandelbrot",
)

BUILT_IN: dict[str, Description] = {
    name: importlib.import_module(f"interop.demo.scenes.{name}").DESCRIPTION for name in _NAMES
}
# What can be measured under a name that is no scene's.
OTHER_BENCHMARKS = [name for each in BUILT_IN.values() for name in each.benchmarks if name not in BUILT_IN]
