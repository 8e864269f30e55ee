"""The S-plot of an orthogonal PLS model (Wiklund et al., 2008)."""

from collections.abc import Sequence

import numpy as np

from discerna.core.formatting import truncate_text
from discerna.figures.base import GRAY, MAX_POINTS, Figure, escape_texts, get_color, join_notes, make_figure
from discerna.figures.traces import make_marker_trace

_MAX_LABELS_PER_SIDE = 5
_MAX_LABEL_LENGTH = 28
_MIN_LABEL_SPACING = 0.09
"""Distance in correlation below which two labels would overlap."""


def plot_s_plot(
    covariances: np.ndarray, correlations: np.ndarray, names: Sequence[str], note: str = ""
) -> Figure:
    """Plot each variable's correlation with a predictive score against its covariance, both (n_features,).

    The variables at the two ends, with the largest products of the two, are labelled.
    """
    points = np.column_stack([covariances, correlations])
    indices = np.argsort(-covariances * correlations, kind="stable")[:MAX_POINTS]
    marker = {"color": get_color(0), "size": 6, "opacity": 0.7}
    trace = make_marker_trace("", points[indices], [names[index] for index in indices], marker)
    annotations = []
    for sign in (1, -1):
        leaders = indices[sign * correlations[indices] > 0][:_MAX_LABELS_PER_SIDE]
        leaders = leaders[np.argsort(-np.abs(correlations[leaders]), kind="stable")]
        labels = escape_texts(truncate_text(str(names[index]), _MAX_LABEL_LENGTH) for index in leaders)
        # The labels form a column in a quadrant that has no points.
        for position, (index, label) in enumerate(zip(leaders, labels)):
            annotations.append(
                {
                    "text": label,
                    "x": covariances[index],
                    "y": correlations[index],
                    "axref": "x",
                    "ayref": "y",
                    "ax": 0,
                    "ay": sign * (1 - position * _MIN_LABEL_SPACING),
                    "xanchor": "right" if sign > 0 else "left",
                    "arrowwidth": 0.6,
                    "arrowcolor": GRAY,
                    "arrowhead": 0,
                    "font": {"size": 11},
                }
            )
    if len(indices) < len(names):
        note = join_notes(note, f"Showing the leading {len(indices):,} of {len(names):,} variables")
    return make_figure(
        "S-plot",
        [trace],
        "Covariance with the predictive score",
        "Correlation, p(corr)",
        note,
        yaxis={"range": [-1.08, 1.08]},
        annotations=annotations,
        showlegend=False,
        height=460,
    )
