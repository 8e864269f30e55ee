"""One-class models (DD-SIMCA)."""
