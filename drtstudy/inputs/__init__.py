"""Reads a study's own data, and a model's new rows."""
