"""A model over the years: its updates, and the questions that they raise."""
