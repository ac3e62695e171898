"""The explorer of a profile alone."""
