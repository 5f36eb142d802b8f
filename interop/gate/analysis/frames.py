"""These have moved to interop.gate.results.frames."""

from interop.gate.results.frames import pair_error, summary

__all__ = ["pair_error", "summary"]
