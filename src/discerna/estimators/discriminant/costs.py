"""Cost matrices, with a row for each true class and a column for each decision."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from discerna.core.errors import DiscernaError


def validate_costs(costs: ArrayLike | None, classes: Sequence[object] | np.ndarray) -> np.ndarray:
    """Return `costs` as a float array (n_classes, n_classes), or raise an error that names the bad entry.

    None gives every error a cost of 1. A DataFrame with column names is aligned with `classes` by name.
    """
    n_classes = len(classes)
    if costs is None:
        return 1 - np.eye(n_classes)
    if isinstance(costs, pd.DataFrame) and not isinstance(costs.columns, pd.RangeIndex):
        names = [str(label) for label in classes]
        costs = costs.rename(index=str, columns=str).reindex(index=names, columns=names)
    requirement = f"There must be {n_classes} rows (the true class) of {n_classes} numbers (the decision)."
    try:
        matrix = np.array(costs, dtype=float)
    except TypeError, ValueError:
        raise DiscernaError(f"The costs are not a table of numbers. {requirement}") from None
    if matrix.shape != (n_classes, n_classes):
        raise DiscernaError(f"The costs have the shape {matrix.shape}. {requirement}")

    def describe_first_entry(mask: np.ndarray) -> str:
        true_class, decision = (str(classes[index]) for index in np.argwhere(mask)[0])
        return f"The cost of deciding {decision!r} for a true {true_class!r}"

    if not np.isfinite(matrix).all():
        raise DiscernaError(f"{describe_first_entry(~np.isfinite(matrix))} is missing or infinite.")
    regrets = matrix - np.diag(matrix)[:, None]
    if (regrets < 0).any():
        raise DiscernaError(
            f"{describe_first_entry(regrets < 0)} is below that of the correct decision. "
            "The entries must be costs, not gains."
        )
    if not regrets.any():
        raise DiscernaError("No error costs more than the correct decision, so the costs decide nothing.")
    return matrix


def compute_expected_cost(confusion: np.ndarray, priors: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Compute sum_i prior_i sum_j c_ij P(decision j | class i) from `confusion` counts (..., K, K)."""
    rates = confusion / np.maximum(confusion.sum(axis=-1, keepdims=True), 1)
    return (rates * costs).sum(axis=-1) @ priors
