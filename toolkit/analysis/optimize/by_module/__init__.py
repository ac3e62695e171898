"""The search for a few edits to the model's source, and how to write them."""
