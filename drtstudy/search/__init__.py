"""What to run next: Optuna's proposals, pruning, and the order of the trials."""
