"""Each sensor against what was expected of it: by the others, by its recent past, and by the hour."""
