"""This goes once nothing imports it."""

from interop.demo.render.poses import read_keyframes as read_keyframes
