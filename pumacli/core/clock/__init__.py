"""Durations, instants, zones and intervals."""
