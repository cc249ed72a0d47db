"""The inputs of `score`: raw readings, bag tables, and a feed that is followed."""
