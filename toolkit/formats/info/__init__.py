"""What a file says of itself, in a form that can be pasted into a bug report."""
