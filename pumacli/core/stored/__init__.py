"""What all stored files share: a format number with upgrade steps, and the container of models and states."""
