"""What the stages have in common: the build that they pass on, their options, and their cache."""
