"""GE's own files: dumps, compiled models and AIR."""
