"""A model at work: probabilities, episodes and their reasons, data health, and state between runs."""
