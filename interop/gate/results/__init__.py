"""What is stored: runs, the store and baselines. Nothing here needs a GPU package."""
