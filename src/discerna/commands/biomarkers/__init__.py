"""The command `biomarkers`: which variables differ between the classes, and how reproducibly."""
