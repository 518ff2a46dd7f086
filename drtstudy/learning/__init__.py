"""Networks, pair losses, neighbours, solvers and the training loop. Needs only torch and numpy."""
