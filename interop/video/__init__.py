"""Reading frames back from GL, and writing them as H.264 or PNG."""
