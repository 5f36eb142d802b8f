"""What any program needs of the operating system: child processes, signals, files and hardware."""
