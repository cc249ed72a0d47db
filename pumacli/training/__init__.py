"""From a bag table to a model: fitting, held-out scores, calibration, thresholds and the verdict."""
