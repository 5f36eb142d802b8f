"""Any program as a workload. All of this runs in the parent; probe/ is the library that runs in the program."""
