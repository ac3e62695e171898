"""DataFrames, text and pictures of plain results."""
