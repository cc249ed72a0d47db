"""Judging scores: figures beside chance, cross-validation, the backtest and the review list."""
