"""Fitted scorers: plain arrays and NumPy, so that a model scores anywhere and outlives library upgrades."""
