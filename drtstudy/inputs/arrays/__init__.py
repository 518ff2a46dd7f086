"""Arrays, from a file or from Python."""
