"""This goes once nothing imports it."""

from interop.demo.app.surfaces import Surface as Surface
