"""Readings to a bag table: the grid, the recipe, and each window's statistics, features and marks."""
