"""Bytes to tables and back: sniffing, timestamps, long layouts, fault logs and atomic output."""
