"""The scopes that a model's author wrote: whether they took effect, and what repairs one that overlaps nothing."""
