"""Logs of faults, as intervals of time."""
