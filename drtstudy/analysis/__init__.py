"""Statistics, computed from the ledger. They are numbers only: `reporting` words them."""
