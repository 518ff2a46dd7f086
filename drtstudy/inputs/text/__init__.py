"""Texts, from a column of a table or from a folder of files for each class."""
