"""What any process needs to know of its own drivers: their libraries, variables and caches, and their fixes."""
