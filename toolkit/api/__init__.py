"""The public objects, and the calls that return them."""
