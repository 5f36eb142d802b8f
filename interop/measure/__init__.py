"""Asking drivers questions from child processes, where a crash or a hang costs one answer."""
