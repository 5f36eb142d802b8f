"""The Scene contract, and one module a scene."""
