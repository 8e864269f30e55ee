"""Fitted models that can be saved, loaded and applied to new samples."""
