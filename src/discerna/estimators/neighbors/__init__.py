"""Nearest-neighbor and kernel-window estimators, and the exact neighbor search that they share."""
