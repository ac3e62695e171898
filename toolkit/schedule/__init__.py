"""The result of a build, the rules behind it, and the one model of what it orders."""
