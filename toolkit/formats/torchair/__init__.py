"""The files that torchair writes."""
