"""The contribution of each variable to the distance of a rejected sample."""

from collections.abc import Sequence

import numpy as np

from discerna.figures.base import Figure, plot_bars, plot_profiles
from discerna.figures.menus import combine_views

_MIN_BAR_COUNT = 12


def plot_contribution_menu(
    title: str,
    labels: Sequence[str],
    percentages: np.ndarray,
    features: Sequence[str],
    axis: np.ndarray | None,
    axis_unit: str,
    is_spectral: bool = False,
) -> Figure:
    """Plot signed `percentages` (n_samples, n_features), with a menu of the samples' `labels`."""
    if len(labels) == 1:
        title = f"{title}: {labels[0]}"
    axis_title = "Signed contribution to the distance, %"
    if is_spectral or axis is not None:
        views = [
            plot_profiles(title, features, axis, {"": row}, axis_title, axis_unit) for row in percentages
        ]
    else:
        n_bars = max(_MIN_BAR_COUNT, 2 * len(labels))
        top_indices = np.argsort(-np.abs(percentages).max(axis=0), kind="stable")[:n_bars]
        names = [features[index] for index in top_indices]
        views = [plot_bars(title, names, row[top_indices], axis_title) for row in percentages]
    return combine_views(dict(zip(labels, views)))
