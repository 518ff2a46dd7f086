"""Data sources, their division into pools, and preprocessing."""
