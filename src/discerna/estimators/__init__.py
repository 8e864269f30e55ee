"""The estimators, one subpackage for each family, and their registry."""
