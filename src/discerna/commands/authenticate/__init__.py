"""The `authenticate` command."""
