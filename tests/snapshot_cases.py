"""Analyses whose results are compared with `snapshots/`. Run this file to rewrite the named snapshots.

A snapshot holds results.json, the tables and the figures' data. Prose is masked, and a long list is reduced
to its length, its first items and the sum of its absolute values.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from large_files import force_small_chunks, make_frame, write_table
from support import REFERENCE, ROOT, load_table

import discerna

SNAPSHOT_DIRECTORY = ROOT / "tests" / "snapshots"
MAX_LIST_LENGTH = 12
HEAD_LENGTH = 3
IGNORED_KEYS = {"summary", "notices", "versions", "sha256", "Fit time (s)", "Prediction time (s)"}
IRIS, WINE, SPECTRA = "example:iris", "example:wine", "example:simulated-spectra"
COSTS = [[0, 1, 1], [5, 0, 1], [1, 1, 0]]

# Each case is (command, data, options). "split" is wine with missing values and a test set. "chunked" is
# a file that is read in chunks.
CASES = {
    "inspect": ("inspect", str(REFERENCE / "wine.csv"), {"label": "class"}),
    "inspect-spectra": ("inspect", SPECTRA, {}),
    "compare": ("compare", IRIS, {}),
    "compare-spectra": ("compare", SPECTRA, {"methods": "lda,plsda"}),
    "compare-costs": ("compare", "split", {"methods": "lda,knn,qda", "costs": COSTS, "priors": "1,2,3"}),
    "compare-spaces": ("compare", IRIS, {"methods": "lda,knn", "spaces": "raw,pca", "split": 0.5}),
    "compare-chunked": ("compare", "chunked", {}),
    "fit-lda": ("fit", "split", {"method": "lda", "select": 4}),
    "fit-plsda": ("fit", "split", {"method": "plsda", "permutations": 20}),
    **{
        f"fit-{method}": ("fit", IRIS, {"method": method, "folds": 3, "preprocess": "autoscale"})
        for method in ("qda", "knn", "parzen", "anfis", "perceptron", "kohonen")
    },
    "fit-chunked": ("fit", "chunked", {"method": "lda", "preprocess": "autoscale"}),
    "discriminant": ("discriminant", IRIS, {}),
    "discriminant-select": ("discriminant", "split", {"select": 4, "costs": COSTS}),
    "discriminant-condensation": ("discriminant", IRIS, {"method": "condensation", "folds": 5}),
    "discriminant-chunked": ("discriminant", "chunked", {}),
    "biomarkers": ("biomarkers", "split", {"permutations": 19}),
    "authenticate": ("authenticate", "split", {}),
    "authenticate-spectra": ("authenticate", SPECTRA, {"target": "genuine"}),
    "authenticate-simca": ("authenticate", "split", {"method": "simca"}),
    "authenticate-classic": ("authenticate", WINE, {"limits": "classic", "components": 2}),
    "pca": ("pca", "split", {}),
    "pca-spectra": ("pca", SPECTRA, {"preprocess": "snv"}),
    "pca-chunked": ("pca", "chunked", {}),
    "factor": ("factor", "split", {"rotation": "promax"}),
    "factor-chunked": ("factor", "chunked", {"factors": 2}),
    "cluster-kmeans": ("cluster", "split", {}),
    **{
        f"cluster-{method}": ("cluster", IRIS, {"method": method})
        for method in ("fuzzy", "dbscan", "agglomerative")
    },
    "regress": ("regress", "split", {}),
    "regress-anfis": ("regress", str(REFERENCE / "iris.csv"), {"response": "4", "method": "anfis"}),
}


def run_case(name, directory, monkeypatch):
    command, data, options = CASES[name]
    analyse = getattr(discerna, command)
    if data == "chunked":
        force_small_chunks(monkeypatch)
        monkeypatch.setattr("discerna.model_selection.chunked.source.MAX_SAMPLE_SIZE", 400)
        return analyse(write_table(make_frame(), directory), label="y", **options)
    if data != "split":
        return analyse(data, **options)
    X, y, train_mask = load_table("wine")
    if command == "regress":
        X, y = X[:, 1:], X[:, 0]
    X[::17, 2] = np.nan
    return analyse(X[train_mask], y[train_mask], test=(X[~train_mask], y[~train_mask]), **options)


def make_snapshot(result):
    tables = {title: json.loads(table.to_json(orient="records")) for title, table in result.tables.items()}
    figures = {title: sum_figure_data(figure) for title, figure in result.figures().items()}
    return reduce_value({"results": result.to_dict(), "tables": tables, "figures": figures})


def sum_figure_data(figure):
    coordinates = [trace[axis] for trace in figure.data for axis in "xyz" if axis in trace]
    return [len(figure.data), sum_absolute_values(coordinates)]


def reduce_value(value):
    match value:
        case dict():
            return {key: reduce_value(item) for key, item in value.items() if key not in IGNORED_KEYS}
        case list() if len(value) > MAX_LIST_LENGTH:
            head = reduce_value(value[:HEAD_LENGTH])
            return {"length": len(value), "head": head, "sum": reduce_value(sum_absolute_values(value))}
        case list():
            return [reduce_value(item) for item in value]
        case str() if len(value.split()) > 2:
            return "<prose>"
        case float():
            return float(f"{value:.9g}")
    return value


def sum_absolute_values(value):
    match value:
        case dict():
            return sum_absolute_values(list(value.values()))
        case list() | tuple() | np.ndarray():
            return sum(map(sum_absolute_values, value))
        case int() | float() | np.number():
            return abs(float(value))
    return 0.0


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as monkeypatch:
            snapshot = make_snapshot(run_case(name, Path(directory), monkeypatch))
        (SNAPSHOT_DIRECTORY / f"{name}.json").write_text(json.dumps(snapshot) + "\n", encoding="utf-8")
