"""From scored windows to findings and alerts: when they begin and end, whom they blame, and their words."""
