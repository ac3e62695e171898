"""Synthetic sample files, installed as ``toolkit.data``."""
