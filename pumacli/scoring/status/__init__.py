"""What stands now, as states tell it."""
