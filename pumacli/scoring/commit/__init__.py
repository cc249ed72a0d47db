"""Writes a run's files and its state, all together or not at all."""
