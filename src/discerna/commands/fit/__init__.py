"""The `fit` command: `compare` restricted to one method, with the same result and report."""
