"""The tasks that each stream runs, and their order."""
