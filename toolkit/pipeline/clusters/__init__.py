"""Merging nodes into clusters, and wrapping clusters in frames."""
