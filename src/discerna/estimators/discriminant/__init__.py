"""Gaussian discriminant analysis and Bayes decision rules."""
