"""Fitting and cross-validation on a file that is larger than memory."""
