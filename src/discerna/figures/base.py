"""The style of all figures, and the basic plots that most are built from.

A figure is a plain plotly dictionary, which is a hundred times quicker to build than a `go.Figure`.
Plotly reads HTML in labels, so users' text must pass `escape_text`, as it does in these functions.
"""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import truncate_text
from discerna.core.storable import storable
from discerna.figures.curves import downsample_curve, make_spectral_axis
from discerna.figures.ellipses import MIN_ELLIPSE_POINTS, compute_ellipse
from discerna.numerics.spectral_detection import has_numbered_names, is_peak_list, is_spectral_data

type Figure = dict[str, Any]
type Trace = dict[str, Any]
type LabeledPoints = tuple[np.ndarray, DatasetInfo]
"""Coordinates of shape (n_samples, n_dimensions), and the samples that they belong to."""

# Okabe and Ito's palette, which people with the common kinds of colour blindness can tell apart.
# The further colours are harder to distinguish, so symbols and dashes differ as well.
COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999933"),
    *("#882255", "#332288", "#8C510A", "#44DDBB", "#AA00DD", "#EE3377", "#225522", "#E0C800"),
)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x", "pentagon")
_SYMBOLS_3D = ("circle", "square", "diamond")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_SERIES_PER_DASH = 8
GRAY = "#7a828c"
TEXT_COLOR = "#1f2933"
ANNOTATION_COLOR = "#39424e"
MAX_POINTS = 4000
MAX_SPECTRA = 60
MAX_LABELED_POINTS = 40
"""Longer curves are drawn without markers, and without a name at each position."""
# Downsampling bounds the size of a report. A figure has few profiles, but up to `MAX_SPECTRA` spectra.
_PROFILE_BIN_COUNT = 2000
_SPECTRUM_BIN_COUNT = 400
_MAX_TICK_LENGTH = 32
_MAX_ELLIPSES = 20
_MAX_ANNOTATED_HEATMAP_SIZE = 16
PREPROCESSED_SIGNAL_TITLE = "Preprocessed signal"
TRAINING_SCORES_NOTE = "Training scores, not cross-validated"
"""The note of a supervised score plot, which separates even random classes of training samples."""
PLOTLY_CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
}


def escape_text(value: object) -> str:
    """Return `value` as text that plotly shows literally."""
    return html.escape(str(value), quote=False).replace("%{", "%&#123;")


def escape_texts(values: Iterable[object]) -> list[str]:
    """Return `escape_text` of each value."""
    return [escape_text(value) for value in values]


def get_color(index: int) -> str:
    """Return the colour of the class or series `index`."""
    return COLORS[index % len(COLORS)]


def make_marker(index: int, **style: Any) -> dict[str, Any]:
    """Return the marker of the class `index`."""
    symbol = SYMBOLS[index % len(SYMBOLS)]
    return {"color": get_color(index), "symbol": symbol, "size": 7, "opacity": 0.85, **style}


def make_axis(title: str = "", **style: Any) -> dict[str, Any]:
    """Return the layout of one axis."""
    colors = {"gridcolor": "#eceff2", "zerolinecolor": "#d5dae0", "linecolor": "#aab2bb"}
    ticks = {"automargin": True, "exponentformat": "power", "minexponent": 4}  # not SI prefixes, as in 25µ
    return {"title": {"text": escape_text(title), "standoff": 8}, **ticks, **colors, **style}


def make_category_axis(names: Sequence[object], **style: Any) -> dict[str, Any]:
    """Return an axis style that labels the positions 0, 1, ... Names stay text even if they are numbers."""
    labels = escape_texts(truncate_text(str(name), _MAX_TICK_LENGTH) for name in names)
    return {
        "tickvals": list(range(len(names))),
        "ticktext": labels,
        "showgrid": False,
        "zeroline": False,
    } | style


def make_figure(
    title: str, traces: list[Trace], x: str = "", y: str = "", note: str = "", **layout: Any
) -> Figure:
    """Return a figure with the axis titles `x` and `y`, and `note` as a subtitle.

    `layout` overrides the default layout. Its `xaxis` and `yaxis` are merged into the axes' style.
    """
    heading = {"text": escape_text(title), "x": 0.01, "xanchor": "left", "font": {"size": 15}}
    if note:
        heading["subtitle"] = {"text": escape_text(note), "font": {"size": 11, "color": GRAY}}
    return {
        "data": traces,
        "layout": {
            "title": heading,
            "xaxis": make_axis(**{"title": x} | layout.pop("xaxis", {})),
            "yaxis": make_axis(**{"title": y} | layout.pop("yaxis", {})),
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": TEXT_COLOR},
            "margin": {"l": 55, "r": 20, "t": 65 if note else 50, "b": 45},
            "legend": {"traceorder": "normal", **layout.pop("legend", {})},
            "height": 400,
            "colorway": list(COLORS),
            "hovermode": "closest",
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            **layout,
        },
    }


def subsample_by_class(y_encoded: np.ndarray, max_samples: int = MAX_POINTS) -> tuple[np.ndarray, str]:
    """Return the indices of about `max_samples` samples to draw, and a note if that is not all of them.

    The subsample is stratified, and oversamples small classes so that they stay visible.
    """
    n_samples = len(y_encoded)
    if n_samples <= max_samples:
        return np.arange(n_samples), ""
    strata = y_encoded + 1  # unlabelled samples form stratum 0
    counts = np.bincount(strata)
    # Each stratum gets its proportional quota, but at least a quarter of an equal one.
    quotas = np.maximum(max_samples * counts / n_samples, max_samples / (4 * len(counts)))
    indices = np.flatnonzero(np.random.default_rng(0).random(n_samples) * counts[strata] < quotas[strata])
    return indices, format_subsample_note(len(indices), n_samples)


def format_subsample_note(n_plotted: int, n_samples: int) -> str:
    """Return the note of a figure that draws `n_plotted` of `n_samples` samples, or "" if it draws all."""
    return f"Showing {n_plotted:,} of {n_samples:,} samples" if n_plotted < n_samples else ""


def join_notes(*notes: str) -> str:
    """Join the non-empty `notes` into one subtitle."""
    return ". ".join(note for note in notes if note)


def select_dimensions(points: LabeledPoints | None, indices: list[int]) -> LabeledPoints | None:
    """Return `points` with only the coordinates at `indices`, or None if `points` is None."""
    if points is None:
        return None
    coordinates, samples = points
    return coordinates[:, indices], samples


def make_sample_traces(
    points: np.ndarray, data: DatasetInfo, indices: np.ndarray, new: bool = False
) -> list[Trace]:
    """Return one trace for each class among `points[indices]`, which has two or three columns.

    Training samples carry their row numbers, by which the workbench excludes a selection. `new` samples
    are drawn with open markers.
    """
    traces = []
    for code in np.unique(data.codes[indices]):
        class_indices = indices[data.codes[indices] == code]
        name, marker = _choose_class_style(code, data, new)
        trace: Trace = {"type": "scatter", "mode": "markers", "name": escape_text(name), "marker": marker}
        if points.shape[1] == 3:
            symbol = _SYMBOLS_3D[max(code, 0) % len(_SYMBOLS_3D)] + "-open" * new
            marker = {"color": marker["color"], "symbol": symbol, "size": 5 if new else 3}
            trace |= {"type": "scatter3d", "marker": marker}
        if not new:
            trace |= {
                "meta": "samples",
                "customdata": data.row_numbers[class_indices],
                "legendgroup": str(code),
            }
        trace |= dict(zip("xyz", points[class_indices].T))
        traces.append(trace | {"text": escape_texts(data.ids[class_indices])})
    return traces


def make_line_trace(name: str, x: Any, y: Any, index: int = 0, mode: str = "lines", **style: Any) -> Trace:
    """Return a curve in the colour of the series `index`. `style` sets `dash`, `width` or `color`."""
    line = {
        "color": get_color(index),
        "width": 2,
        "dash": _DASHES[index // _SERIES_PER_DASH % len(_DASHES)],
        **style,
    }
    return {
        "type": "scatter",
        "mode": mode,
        "name": escape_text(name),
        "x": x,
        "y": y,
        "showlegend": bool(name),
        "line": line,
        "marker": make_marker(index, size=6, color=line["color"]),
    }


def plot_samples(
    title: str,
    points: np.ndarray,
    data: DatasetInfo,
    x: str,
    y: str,
    extra: Sequence[Trace] = (),
    new: LabeledPoints | None = None,
    note: str = "",
    ellipses: bool = False,
    **layout: Any,
) -> Figure:
    """Plot the samples by class at `points`, over the `extra` traces. `new` is (points, samples) to add.

    `ellipses` adds the 95% confidence ellipse of each class, or of all samples if there are no classes.
    """
    indices, subsample_note = subsample_by_class(data.codes)
    if (
        ellipses
        and len(data.classes) <= _MAX_ELLIPSES
        and (ellipse_traces := _make_ellipse_traces(points, data))
    ):
        extra, note = [*extra, *ellipse_traces], join_notes(note, "95% confidence ellipses")
    traces = [*extra, *make_sample_traces(points, data, indices)]
    if new is not None:
        new_points, new_data = new
        traces += make_sample_traces(new_points, new_data, subsample_by_class(new_data.codes)[0], new=True)
    return make_figure(title, traces, x, y, join_notes(note, subsample_note), **layout)


def plot_lines(
    title: str, positions: Any, curves: Mapping[str, Any], x: str, y: str, **layout: Any
) -> Figure:
    """Plot named curves over the same positions."""
    mode = "lines+markers" if len(positions) <= MAX_LABELED_POINTS else "lines"
    traces = [
        make_line_trace(name, positions, values, index, mode)
        for index, (name, values) in enumerate(curves.items())
    ]
    return make_figure(title, traces, x, y, **layout)


def plot_bars(title: str, names: Sequence[object], values: Any, x: str, **layout: Any) -> Figure:
    """Plot a horizontal bar for each name, the first at the top."""
    trace = {"type": "bar", "orientation": "h", "x": values, "y": list(range(len(names)))}
    trace |= {"marker": {"color": get_color(0)}, "hovertext": escape_texts(names), "hoverinfo": "x+text"}
    defaults: dict[str, Any] = {
        "yaxis": make_category_axis(names, autorange="reversed"),
        "height": max(260, 120 + 19 * len(names)),
    }
    return make_figure(title, [trace], x, **defaults | layout)


def plot_profiles(
    title: str,
    names: Sequence[str],
    axis: np.ndarray | None,
    curves: Mapping[str, Any],
    y: str,
    axis_unit: str = "",
) -> Figure:
    """Plot curves on the spectral `axis`, in `axis_unit`. Named variables and peaks are not joined."""
    positions = np.arange(1, len(names) + 1) if axis is None else axis
    if axis is None and not (has_numbered_names(names) and is_spectral_data(np.array([*curves.values()]))):
        return _plot_named_values(title, names, curves, y)
    mode = "markers" if is_peak_list(positions) else "lines"
    traces = [
        make_line_trace(
            name, *downsample_curve(positions, values, _PROFILE_BIN_COUNT), index, mode, width=1.3
        )
        for index, (name, values) in enumerate(curves.items())
    ]
    return make_figure(
        title, traces, y=y, xaxis=make_spectral_axis(positions, "" if axis is None else axis_unit)
    )


@storable("figures.spectra_sample")
@dataclass(frozen=True, eq=False)
class SpectraSample:
    """The spectra `X` that a figure draws on `axis`: a subsample of `n_samples` spectra."""

    X: np.ndarray
    samples: DatasetInfo
    axis: np.ndarray
    n_samples: int


def sample_spectra(X: np.ndarray, data: DatasetInfo, axis: np.ndarray | None) -> SpectraSample:
    """Select about `MAX_SPECTRA` rows of `X`, sorted by class. Without an `axis`, columns are numbered."""
    indices = subsample_by_class(data.codes, MAX_SPECTRA)[0]
    indices = indices[np.argsort(data.codes[indices], kind="stable")]
    # Keeping every class keeps the colours of the other figures.
    samples = replace(data.get_info().take(indices), classes=data.classes, codes=data.codes[indices])
    if axis is None:
        axis, samples = np.arange(1, X.shape[1] + 1), replace(samples, axis_unit="")
    return SpectraSample(X[indices], samples, axis, len(X))


def plot_spectra_sample(title: str, spectra: SpectraSample, y_title: str = "") -> Figure:
    """Plot each spectrum as a curve in the colour of its class. `y_title` defaults to the quantity."""
    samples = spectra.samples
    traces = []
    codes_in_legend = set()
    for spectrum, code, sample_id in zip(spectra.X, samples.codes, samples.ids):
        name = str(samples.classes[code]) if code >= 0 else ""
        trace = make_line_trace(
            name, *downsample_curve(spectra.axis, spectrum, _SPECTRUM_BIN_COUNT), max(code, 0), width=0.8
        )
        trace |= {"legendgroup": str(code), "showlegend": code >= 0 and code not in codes_in_legend}
        traces.append(trace | {"hovertext": escape_text(sample_id), "opacity": 0.7})
        codes_in_legend.add(code)
    note = format_subsample_note(len(samples), spectra.n_samples)
    y_title = y_title or samples.quantity.capitalize() or "Signal"
    return make_figure(
        title, traces, "", y_title, note, xaxis=make_spectral_axis(spectra.axis, samples.axis_unit)
    )


def plot_spectra(
    title: str, X: np.ndarray, data: DatasetInfo, axis: np.ndarray | None, y: str = ""
) -> Figure:
    """Plot a subsample of the rows of `X` as curves on `axis`."""
    return plot_spectra_sample(title, sample_spectra(X, data, axis), y)


def plot_heatmap(
    title: str, values: np.ndarray, row_names: Sequence[object], column_names: Sequence[object], **layout: Any
) -> Figure:
    """Plot a matrix, on a diverging scale if it has negative values. A small one shows its numbers."""
    trace: Trace = {
        "type": "heatmap",
        "z": values,
        "xgap": 1,
        "ygap": 1,
        "hoverinfo": "z",
        "colorbar": {"thickness": 12},
    }
    negative, positive = get_color(4), get_color(0)
    if max(values.shape) <= _MAX_ANNOTATED_HEATMAP_SIZE:
        negative, positive = "#EE9A5C", get_color(5)  # light enough for dark text
        trace |= {"texttemplate": "%{z:,d}" if values.dtype.kind == "i" else "%{z:.2f}", "showscale": False}
    if np.nanmin(values) < 0:
        trace |= {"colorscale": [[0, negative], [0.5, "white"], [1, positive]], "zmid": 0}
    else:
        trace |= {"colorscale": [[0, "#f7fafc"], [1, positive]], "zmin": 0}
    axes: dict[str, Any] = {
        "xaxis": make_category_axis(column_names),
        "yaxis": make_category_axis(row_names, autorange="reversed"),
    }
    return make_figure(title, [trace], **axes | layout)


def _make_ellipse_traces(points: np.ndarray, data: DatasetInfo) -> list[Trace]:
    traces = []
    for code in range(len(data.classes)) or [-1]:
        if len(class_points := points[data.codes == code]) >= MIN_ELLIPSE_POINTS:
            x, y = compute_ellipse(class_points).T
            trace = make_line_trace("", x, y, max(code, 0), width=1)
            traces.append(trace | {"hoverinfo": "skip", "legendgroup": str(code)})
    return traces


def _plot_named_values(title: str, names: Sequence[str], curves: Mapping[str, Any], y: str) -> Figure:
    """Plot a marker for each variable. Its name is on the axis if there are few, and else shown on hover."""
    is_labeled = len(names) <= MAX_LABELED_POINTS
    numbers = np.arange(len(names)) + (not is_labeled)
    traces = []
    for index, (name, values) in enumerate(curves.items()):
        x, values = downsample_curve(numbers, values, _PROFILE_BIN_COUNT)
        trace = make_line_trace(name, x, values, index, "markers")
        traces.append(trace | ({"hovertext": escape_texts(names)} if len(x) == len(names) else {}))
    x_axis = make_category_axis(names, showgrid=True) if is_labeled else {}
    return make_figure(title, traces, "" if is_labeled else "Variable number", y, xaxis=x_axis)


def _choose_class_style(code: int, data: DatasetInfo, is_new: bool) -> tuple[str, dict[str, Any]]:
    """Return the legend name and the marker of the class `code`, which is -1 for unlabelled samples."""
    if code >= 0:
        name = str(data.classes[code])
        marker = make_marker(code)
    elif len(data.classes) or is_new:
        name = "unlabelled"
        marker = make_marker(0, color=GRAY)
    else:
        name = "samples"
        marker = make_marker(0)
    if is_new:
        name = f"{name} (test)" if code >= 0 else "new"
        marker |= {"symbol": f"{marker['symbol']}-open", "size": 10, "line": {"width": 2}}
    return name, marker
