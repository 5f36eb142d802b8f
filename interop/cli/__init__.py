"""One module a command: each parses, calls and prints. Nothing heavy is imported until a command runs."""
