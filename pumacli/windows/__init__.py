"""Readings to windows: the grid, the recipe, and each window's statistics and marks."""
