"""Scorers on the views, and how flags and dismissals choose among them."""
