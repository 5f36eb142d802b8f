"""Making a reproducer of a failure, and running it under both drivers before anything is claimed of it."""
