"""`init`, `run` and `export`, each of which joins several of the other packages."""
