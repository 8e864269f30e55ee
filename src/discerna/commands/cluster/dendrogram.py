"""The dendrogram. For many samples it is truncated, and a menu selects the number of leaves."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import format_list
from discerna.estimators.cluster.linkage import find_subtree_roots
from discerna.figures import base
from discerna.figures.base import GRAY, Figure, Trace
from discerna.figures.menus import STYLE_MENU, add_menu

_LEAF_COUNTS = (20, 60, 200, 1000)
"""The entries of the menu."""
_MAX_UNTRUNCATED_SAMPLES = 200
"""Up to this many samples, the whole tree is shown initially."""
_MAX_LABELED_LEAVES = 60
"""The most leaves whose names fit on the axis. A larger tree is initially truncated to this."""


@dataclass(frozen=True)
class _Node:
    """A point of the drawn tree. `label` is its cluster, or None if it spans several clusters."""

    x: float
    height: float
    label: int | None
    hover_text: str

    @property
    def color(self) -> str:
        """The color of the node's cluster."""
        return GRAY if self.label is None else base.get_color(self.label - 1)


@dataclass(frozen=True)
class _View:
    """The traces and the x axis of the tree truncated to one number of leaves."""

    traces: list[Trace]
    x_axis: dict[str, Any]


def plot_dendrogram(linkage_matrix: np.ndarray, labels: np.ndarray, data: DatasetInfo) -> Figure:
    """Plot the merges of a SciPy `linkage_matrix`, colored by the cluster `labels` (from 1)."""
    n_samples = len(data)
    leaf_counts = sorted({min(n_leaves, n_samples) for n_leaves in _LEAF_COUNTS})
    initial_count = n_samples if n_samples <= _MAX_UNTRUNCATED_SAMPLES else _MAX_LABELED_LEAVES
    views = {n_leaves: _build_view(linkage_matrix, labels, data, n_leaves) for n_leaves in leaf_counts}
    traces = [
        trace | {"visible": n_leaves == initial_count}
        for n_leaves, view in views.items()
        for trace in view.traces
    ]
    figure = base.make_figure(
        "Dendrogram",
        traces,
        "",
        "Distance",
        "Hover over a branch for its samples, and drag to zoom",
        xaxis=views[initial_count].x_axis,
        height=480,
        meta="wide",
        showlegend=False,
    )
    if len(views) == 1:
        return figure

    trace_leaf_counts = [n_leaves for n_leaves, view in views.items() for _ in view.traces]
    buttons = [
        {
            "label": "All samples" if n_leaves == n_samples else f"Top {n_leaves:,} branches",
            "method": "update",
            "args": [
                {"visible": [count == n_leaves for count in trace_leaf_counts]},
                {f"xaxis.{name}": value for name, value in view.x_axis.items()},
            ],
        }
        for n_leaves, view in views.items()
    ]
    return add_menu(figure, buttons, active_index=leaf_counts.index(initial_count), name=STYLE_MENU)


def _build_view(linkage_matrix: np.ndarray, labels: np.ndarray, data: DatasetInfo, n_leaves: int) -> _View:
    """Lay out the last `n_leaves` - 1 merges. As in SciPy, merge i creates the node n_samples + i."""
    n_samples = len(data)
    leaf_samples = _find_leaves(linkage_matrix, n_leaves)
    nodes = {
        node_id: _make_leaf(x, sample_indices, labels, data)
        for x, (node_id, sample_indices) in enumerate(leaf_samples.items())
    }
    leaves = list(nodes.values())
    merges = []
    lines_by_color: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for merge_index in range(n_samples - n_leaves, n_samples - 1):
        left_id, right_id, height, size = linkage_matrix[merge_index]
        left = nodes[int(left_id)]
        right = nodes[int(right_id)]
        merge = _Node(
            x=(left.x + right.x) / 2,
            height=height,
            label=left.label if left.label == right.label else None,
            hover_text=f"{size:,.0f} samples, merged at {height:.4g}",
        )
        nodes[n_samples + merge_index] = merge
        merges.append(merge)
        corners = [(left.x, left.height), (left.x, height), (right.x, height), (right.x, right.height)]
        lines_by_color[merge.color] += [*corners, (np.nan, np.nan)]  # NaN interrupts the line.

    traces = []
    for color, points in lines_by_color.items():
        x, y = np.array(points).T
        traces.append(base.make_line_trace("", x, y, color=color, width=1.3) | {"hoverinfo": "skip"})
    is_labeled = n_leaves <= _MAX_LABELED_LEAVES
    traces.append(_make_hover_trace(merges, GRAY, size=3))
    traces.append(_make_hover_trace(leaves, [leaf.color for leaf in leaves], size=7 if is_labeled else 4))
    leaf_names = [
        data.ids[sample_indices[0]] if len(sample_indices) == 1 else f"({len(sample_indices):,})"
        for sample_indices in leaf_samples.values()
    ]
    x_axis = base.make_category_axis(leaf_names if is_labeled else [], tickangle=-90, range=[-1, n_leaves])
    return _View(traces, x_axis)


def _find_leaves(linkage_matrix: np.ndarray, n_leaves: int) -> dict[int, np.ndarray]:
    """Return the sample indices under each leaf of the truncated tree, by node id, from left to right."""
    n_samples = len(linkage_matrix) + 1
    roots = find_subtree_roots(linkage_matrix, n_leaves)
    leaf_ids, leaf_sizes = np.unique(roots, return_counts=True)
    index_groups = np.split(np.argsort(roots, kind="stable"), np.cumsum(leaf_sizes)[:-1])
    leaf_samples = dict(zip(leaf_ids.tolist(), index_groups))

    ordered_leaves = {}
    stack = [2 * n_samples - 2]  # the root
    while stack:
        node_id = stack.pop()
        if node_id in leaf_samples:
            ordered_leaves[node_id] = leaf_samples[node_id]
        else:
            left_id, right_id = linkage_matrix[node_id - n_samples, :2]
            stack += [int(right_id), int(left_id)]
    return ordered_leaves


def _make_leaf(x: int, sample_indices: np.ndarray, labels: np.ndarray, data: DatasetInfo) -> _Node:
    present_labels = np.unique(labels[sample_indices])
    label = int(present_labels[0]) if len(present_labels) == 1 else None
    lines = [
        base.escape_text(format_list(data.ids[sample_indices], max_items=3)),
        f"{len(present_labels)} clusters" if label is None else f"Cluster {label}",
    ]
    class_counts = np.bincount(data.codes[sample_indices] + 1)[1:]
    if class_counts.any():
        majority_class = f"Class {base.escape_text(data.classes[class_counts.argmax()])}"
        if len(sample_indices) > 1:
            majority_class += f" ({class_counts.max() / len(sample_indices):.0%})"
        lines.append(majority_class)
    return _Node(float(x), 0.0, label, "<br>".join(lines))


def _make_hover_trace(nodes: list[_Node], color: str | list[str], size: int) -> Trace:
    return {
        "type": "scatter",
        "mode": "markers",
        "marker": {"color": color, "size": size},
        "x": np.array([node.x for node in nodes]),
        "y": np.array([node.height for node in nodes]),
        "hovertext": [node.hover_text for node in nodes],
        "hoverinfo": "text",
    }
