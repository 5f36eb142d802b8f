"""Reading bodies from files, with one module for each format."""
