"""What a profile shows on its own, without the graph."""
