"""Sugeno fuzzy inference systems and their training (ANFIS)."""
