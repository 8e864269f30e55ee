"""Tree-based estimators."""
