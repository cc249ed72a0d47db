"""A model at work: its input and output, the state between runs, the status, and notices."""
