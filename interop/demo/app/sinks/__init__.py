"""What keeps frames. `contract.py` states what a sink does."""
