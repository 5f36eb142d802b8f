"""What works on this machine, and the fixes. Drivers are asked from child processes, where a crash costs one answer."""
