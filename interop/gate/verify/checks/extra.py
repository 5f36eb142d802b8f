"""Checks that drivers in current distributions are known to fail, so they run only on request."""

from collections.abc import Iterator

from interop.gate.verify.checks import algorithms, sharing
from interop.gate.verify.checks.fixture import Fixture
from interop.gate.verify.checks.gl_fixture import GlFixture
from interop.sharing.checks import Check


def optional_texture_formats(fixture: GlFixture) -> Iterator[Check]:
    return sharing.texture_formats(fixture, fixture.transports.best_for_textures, guaranteed=False)


def bytewise_aes(fixture: Fixture) -> Iterator[Check]:
    return algorithms.aes(fixture, bytewise=True)


CHECKS = [optional_texture_formats, bytewise_aes]
