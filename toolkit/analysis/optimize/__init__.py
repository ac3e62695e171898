"""Ranking GE's stream modes, and searching for a better grouping than they make."""
