"""Writes the sample files: ``python -m toolkit.data.generate``. The same code always gives the same files."""
