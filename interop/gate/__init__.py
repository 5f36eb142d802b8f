"""From measurements to a verdict: `compare`, `check`, `bisect` and the pytest plugin's assertions."""
