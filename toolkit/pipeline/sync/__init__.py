"""Events, notifies and stream activation."""
