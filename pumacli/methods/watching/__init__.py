"""How `auto` and `novelty` judge a series: expected values, and monitors among which the flags choose."""
