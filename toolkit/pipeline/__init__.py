"""GE's build, one module per stage."""
