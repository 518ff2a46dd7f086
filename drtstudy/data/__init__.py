"""A loaded data set: its pools, its samples and its preprocessing."""
