"""What a run says about its data."""
