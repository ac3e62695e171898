"""The stream allocators."""
