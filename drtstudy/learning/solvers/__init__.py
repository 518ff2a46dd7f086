"""Methods without a network: each finds a projection of the rows or of their kernel features."""
