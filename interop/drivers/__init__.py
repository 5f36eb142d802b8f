"""Driver profiles, keeping and installing drivers, what a process has really loaded, and separate caches."""
