"""Judging scores: figures beside chance, cross-validation, the review list and the report."""
