"""Driver profiles, what is really loaded in a process, and keeping one driver's caches from another's."""
