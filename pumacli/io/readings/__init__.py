"""Sensor exports in any layout, as one stream of readings in time order."""
