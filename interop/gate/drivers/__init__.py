"""Driver profiles, and the files of kept and added drivers. gate/installing.py runs one to see that it loads."""
