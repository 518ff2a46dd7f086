"""What to run next: Optuna's proposals, pruning, the packs and their order."""
