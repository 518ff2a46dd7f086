"""How an embedding is scored. Needs only torch and numpy."""
