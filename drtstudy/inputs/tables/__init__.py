"""Tables: from a file or a DataFrame to cells, and from cells to features."""
