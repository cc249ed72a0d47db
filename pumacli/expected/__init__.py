"""What each sensor should read: its habits, and the views that hold it against an expected value."""
