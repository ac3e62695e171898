"""What a plan orders, and whether that is enough."""
