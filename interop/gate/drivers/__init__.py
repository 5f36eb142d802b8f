"""Driver profiles, and the drivers that a user has kept or added."""
