"""How a series is judged: expected values, and monitors among which the flags choose."""
