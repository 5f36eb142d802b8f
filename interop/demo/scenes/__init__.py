"""The Scene contract, and one package a scene."""
