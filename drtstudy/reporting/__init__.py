"""A study in words: its verdict, notes and tables, and the HTML report."""
