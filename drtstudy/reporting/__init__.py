"""The HTML report, and the files of its figures and tables."""
