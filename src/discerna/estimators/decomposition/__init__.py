"""Principal component analysis and factor analysis."""
