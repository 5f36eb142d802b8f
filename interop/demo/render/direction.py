"""This goes once nothing imports it."""

from interop.demo.render.poses import Keyframe as Keyframe
