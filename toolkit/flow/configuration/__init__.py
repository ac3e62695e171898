"""The JSON configurations of process points, checked as GE checks them."""
