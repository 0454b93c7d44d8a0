"""Read mail and score it."""
