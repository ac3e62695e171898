"""Ways back into GE, and traces for other tools."""
