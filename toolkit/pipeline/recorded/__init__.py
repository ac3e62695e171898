"""Reading the streams and events that a file records."""
