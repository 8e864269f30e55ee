"""The `pca` command."""
