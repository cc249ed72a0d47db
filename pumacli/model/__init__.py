"""A model: recipe, scaling, scorer, calibration and thresholds, and the one file format that holds them."""
