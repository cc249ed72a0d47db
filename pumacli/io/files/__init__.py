"""Bytes: where they come from, their lines, and writing them safely."""
