"""Tables and statistics, computed from the ledger."""
