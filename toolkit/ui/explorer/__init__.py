"""The widget: change an option, and see what moved and why."""
