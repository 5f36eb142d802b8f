"""Checking that a driver computes, shares and draws correctly."""
