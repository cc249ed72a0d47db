"""What every method is given and returns, and the members from which methods build their blends."""
