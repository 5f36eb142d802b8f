"""The drivers of this machine: what a process has loaded, their variables and caches, and how to mend them."""
