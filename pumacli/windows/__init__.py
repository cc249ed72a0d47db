"""Readings to a bag table: the grid, running moments, features, labels and status."""
