"""Cross-validation, metrics, calibration and the search for the best pipeline."""
