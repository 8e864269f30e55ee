"""Helpers for testing the diagnostics of a pipeline without running a search."""

import json

import numpy as np
import pandas as pd
from support import load_table

from discerna.commands.common.diagnostics.base import BestPipeline
from discerna.commands.common.diagnostics.registry import make_diagnostics_report
from discerna.core.dataset import make_dataset
from discerna.core.pipeline import FittedPipeline
from discerna.reporting.json_values import convert_to_json

IRIS_FEATURES = ["sepal length", "sepal width", "<b>petal length", "petal width"]


def load_iris_with_markup(features=IRIS_FEATURES):
    """Return Iris with HTML in a feature name and in a class name, which figures must escape."""
    X, y, _ = load_table("iris")
    labels = np.array(["", "</script>", "b", "c"])[y]
    return make_dataset(pd.DataFrame(X, columns=IRIS_FEATURES)[features], labels)


def fit_best_pipeline(method, data, steps=(), test=None, splits=None):
    y = data.codes if data.target is None else data.target
    pipeline = FittedPipeline(list(steps), method).fit(data.X, y)
    feature_names = pipeline.get_output_names(data.features)
    return BestPipeline(pipeline, data, pipeline.transform(data.X), feature_names, None, splits, test, seed=0)


def render_figure_titles(diagnostics):
    """Render the figures, check that they hold no unescaped markup, and return their titles."""
    sections = make_diagnostics_report(diagnostics).build_sections()
    figures = [item for section in sections for item in section.items if isinstance(item, dict)]
    serialized = json.dumps(convert_to_json(figures))
    assert "<b>" not in serialized
    assert "</script>" not in serialized
    return {figure["layout"]["title"]["text"] for figure in figures}
