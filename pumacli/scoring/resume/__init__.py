"""What lets one run of `score` go on where another stopped."""
