"""Cells to numbers, times and marks."""
