"""Equations, scores and decision regions of a fitted sequential discriminant, and their report."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyvander2d

from discerna.commands.common.diagnostics.base import (
    BestPipeline,
    Diagnostics,
    DiagnosticsReport,
    SamplePoints,
)
from discerna.commands.common.diagnostics.cross_section import (
    CrossSection,
    DecisionMap,
    compute_decision_map,
    fit_cross_section,
)
from discerna.commands.common.diagnostics.figures import plot_cross_section
from discerna.commands.common.diagnostics.sample_tables import build_score_table, use_row_axis
from discerna.commands.common.equations import (
    ClassifierEquations,
    build_equation_sections,
    build_equation_tables,
    compute_surface_equations,
)
from discerna.core.storable import storable
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.quadratic import QDA
from discerna.estimators.discriminant.sequential import SequentialDiscriminant
from discerna.figures.base import TRAINING_SCORES_NOTE, Figure, plot_samples
from discerna.figures.menus import MAX_VIEWS, combine_views
from discerna.figures.traces import make_reference_line
from discerna.numerics.standardization import compute_robust_scaling
from discerna.reporting.sections import Item, Section


@storable("diagnostics.sequential")
@dataclass(kw_only=True, eq=False, repr=False)
class SequentialDiagnostics(Diagnostics):
    """The binary steps of a `SequentialDiscriminant`, in terms of the preprocessed features.

    Attributes
    ----------
    order : ndarray of shape (n_classes,)
        Class labels, in the order of separation.
    equations : ClassifierEquations
        The decision boundary of each step.
    scores : SamplePoints
        Log odds of the class of each step, of shape (n_samples, n_classes - 1). NaN after the step that
        assigns the sample.
    predictions : SamplePoints
        Index of the predicted class, of shape (n_samples,).
    decision_map : DecisionMap or None
        The decision regions. None for a single feature.
    """

    order: np.ndarray
    equations: ClassifierEquations
    scores: SamplePoints
    predictions: SamplePoints
    decision_map: DecisionMap | None

    @property
    def json_entries(self) -> dict[str, object]:
        """The `surfaces` entry of results.json, where it applies."""
        return self.equations.json_entries


def diagnose_sequential(best: BestPipeline) -> SequentialDiagnostics:
    """Compute the equation and the scores of each step, and the decision regions."""
    model: SequentialDiscriminant = best.pipeline.method
    order = best.data.classes[model.order_]

    def compute_step_scores(X: np.ndarray) -> np.ndarray:
        log_odds = model._compute_log_odds(X)
        is_assigned = log_odds > 0
        return np.where(np.cumsum(is_assigned, axis=1) > is_assigned, np.nan, log_odds)

    # The normal of a quadratic boundary varies, so a linear step only approximates its direction.
    is_linear = model.rule == "lda"
    normals = [
        np.diff(step.coef_, axis=0)[0] if isinstance(step, LDA) else _compute_mean_gradient(step)
        for step in model.steps_
    ]
    scale = compute_robust_scaling(best.X_transformed, best.data.codes).scale
    section = fit_cross_section(best, np.array(normals) * scale, scale, determines_predictions=is_linear)
    boundaries = {name: (step, 1, 0) for name, step in zip(_list_step_names(order), model.steps_)}
    return SequentialDiagnostics(
        order=order,
        equations=compute_surface_equations(boundaries, best.feature_names, best.data.classes),
        scores=best.get_features().transform(compute_step_scores),
        predictions=best.get_features().transform(lambda X: model._compute_scores(X).argmax(axis=1)),
        decision_map=None if section is None else _map_steps(best, section),
    )


class SequentialReport(DiagnosticsReport[SequentialDiagnostics]):
    """Renders the scores of each step, the decision regions and the equations."""

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the equations and the scores."""
        return build_equation_tables(self.diagnostics.equations) | {"Step scores": self._build_score_table()}

    def build_sections(self) -> list[Section]:
        """Return the figures, then the equations and the scores."""
        diagnostics = self.diagnostics
        items: list[Item] = [
            "Each step separates one class from the later ones, with equal priors. Its score is the log odds "
            "of that class. A sample is assigned at the first step with a positive score, or else to the "
            "last class.",
            self._plot_scores(),
        ]
        if diagnostics.decision_map is not None:
            items.append(plot_cross_section(diagnostics.decision_map))
        return [
            Section("Sequential discrimination", items),
            *build_equation_sections(diagnostics.equations),
            Section("Step scores", [self._build_score_table()], collapsed=True),
        ]

    def _build_score_table(self) -> pd.DataFrame:
        diagnostics = self.diagnostics
        return build_score_table(
            diagnostics.scores, _list_step_names(diagnostics.order), diagnostics.predictions
        )

    def _plot_scores(self) -> Figure:
        views = {}
        for index, name in enumerate(_list_step_names(self.diagnostics.order)[:MAX_VIEWS]):
            points = use_row_axis(self.diagnostics.scores, index).transform(np.fliplr)
            last_row = max(
                points.values[:, 0].max(), 0 if points.test is None else points.test[0][:, 0].max()
            )
            views[name] = plot_samples(
                "Scores of each step",
                points.values,
                points.samples,
                "Sample number",
                f"Log odds of {self.diagnostics.order[index]}",
                [make_reference_line("boundary", [0, last_row], [0, 0])],
                points.test,
                TRAINING_SCORES_NOTE,
            )
        return combine_views(views)


def _map_steps(best: BestPipeline, section: CrossSection) -> DecisionMap:
    """Evaluate the model on `section`, at a cost that does not grow with the number of features.

    The log odds are polynomials of degree 2 on the plane, so a 3 x 3 grid determines them exactly.
    """
    model: SequentialDiscriminant = best.pipeline.method
    points = best.get_features().transform(section.transform)
    center, spread = points.values.mean(axis=0), np.ptp(points.values, axis=0)
    spread[spread == 0] = 1

    def expand_terms(plane_points: np.ndarray) -> np.ndarray:
        x, y = ((plane_points - center) / spread).T
        return polyvander2d(x, y, (2, 2))

    nodes = center + spread * np.array(list(product((-1, 0, 1), repeat=2)))
    coefficients = np.linalg.solve(
        expand_terms(nodes), model._compute_log_odds(section.inverse_transform(nodes))
    )
    return compute_decision_map(
        lambda grid_points: model._combine_log_odds(expand_terms(grid_points) @ coefficients),
        points,
        section.axis_titles,
        len(section.center),
        section.is_exact,
    )


def _list_step_names(order: np.ndarray) -> list[str]:
    others = ["the rest"] * (len(order) - 2) + [order[-1]]
    return [f"Step {index + 1}: {order[index]} against {other}" for index, other in enumerate(others)]


def _compute_mean_gradient(step: QDA) -> np.ndarray:
    """Return the gradient (n_features,) of the log odds of a binary `step`, at the midpoint of its means."""
    precisions = (step.axes_ / step.variances_[:, None]) @ step.axes_.mT
    return step.basis_ @ precisions.mean(axis=0) @ np.diff(step.centered_means_, axis=0)[0]
