"""One file for each rewrite. `toolkit.pipeline.prepare.sequence` runs them in GE's order."""
