"""The `factor` command."""
