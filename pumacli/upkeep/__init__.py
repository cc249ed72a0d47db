"""A model over the years: updating it, and replaying history as that would have gone."""
