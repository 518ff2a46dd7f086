"""The study folder: the one record of what is done."""
