"""Array algebra that several estimator families share. It imports nothing else of discerna."""
