"""The experiments on a running target, each written once, and the schedule that spends a time budget on them."""
