"""What a feature is, and how windows become features."""
