"""Dynamic-shape partitioning."""
