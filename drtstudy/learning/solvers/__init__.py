"""What the methods without a network share: projections, and descent over their matrices."""
