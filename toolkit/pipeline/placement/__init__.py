"""Which engine runs each operator."""
