"""This goes once nothing imports it."""

from interop.demo.scenes.specs import BUILT_IN as BUILT_IN
from interop.demo.scenes.specs import OTHER_BENCHMARKS as OTHER_BENCHMARKS
