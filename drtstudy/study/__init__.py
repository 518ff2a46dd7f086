"""What to run: the study file, every setting, cells and seeds."""
