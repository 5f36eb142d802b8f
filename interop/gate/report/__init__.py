"""Results as text and as files. Nothing here needs a GPU package."""
