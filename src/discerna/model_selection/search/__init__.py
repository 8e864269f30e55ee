"""The search for the best combination of preprocessing, method and parameters."""
