"""Checks that drivers in current distributions are known to fail, so they run only on request."""

from collections.abc import Iterator

from interop.results.checks import Check
from interop.verify.checks import algorithms, sharing
from interop.verify.checks.rig import Rig


def optional_texture_formats(rig: Rig) -> Iterator[Check]:
    return sharing.texture_formats(rig, rig.request["best_for_textures"], guaranteed=False)


def bytewise_aes(rig: Rig) -> Iterator[Check]:
    return algorithms.aes(rig, bytewise=True)
