"""Kernel discriminant analysis and support vector machines."""
