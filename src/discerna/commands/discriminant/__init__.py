"""The `discriminant` command."""
