"""The tables, sentences and timeline of a profile alone."""
