"""Alerts against faults: the one count of what was caught, missed and false."""
