"""OPLS-DA of all variables: Q2, its permutation test, and the jackknife interval of the VIP.

Subjects and batches are removed from both the variables and the class indicators, so Q2 measures what the
variables predict beyond them. For paired data that is multilevel PLS-DA.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from discerna.commands.biomarkers.design import Design
from discerna.commands.common.diagnostics.base import SamplePoints
from discerna.commands.common.diagnostics.oplsda import OPLSDADiagnostics
from discerna.commands.common.labeled import get_sample_info
from discerna.core.events import collect_notices, report_progress
from discerna.estimators.pls.algorithm import compute_min_squared_norm, fit_pls_from_scatter
from discerna.estimators.pls.oplsda import OPLSDA
from discerna.model_selection.permutation import PermutationTestResult, permute_labels
from discerna.model_selection.splits import make_splits
from discerna.numerics.gram import compute_sorted_eigenpairs
from discerna.numerics.threads import split_into_blocks
from discerna.numerics.univariate import RANK_TOLERANCE, TAIL_PROBABILITY

FOLD_COUNT = 7
"""The customary number of folds of Q2 and of the jackknife."""
MAX_ORTHOGONAL_COMPONENTS = 3
MIN_Q2_GAIN = 0.01
"""An orthogonal component after the first is kept if it raises Q2 by this much."""
_MAX_BLOCK_ELEMENTS = 2**22


def compact_features(X: np.ndarray) -> np.ndarray:
    """Return a matrix with the inner products of the rows of `X` (n, p), and min(n, p) columns.

    PLS predicts the same from either.
    """
    if X.shape[1] <= len(X):
        return X
    eigenvalues, eigenvectors = compute_sorted_eigenpairs(X @ X.T)
    return eigenvectors * np.sqrt(eigenvalues)


def fit_latent_model(
    design: Design, X: np.ndarray, X_compact: np.ndarray, names: list[str], n_permutations: int, seed: int
) -> tuple[OPLSDADiagnostics | None, np.ndarray]:
    """Return the diagnostics of the observations `X`, and the VIP with its 95% interval, (3, p).

    The diagnostics are None if no variable differs between the classes at all.
    """
    with collect_notices():
        # These folds ignore the labels, so that the true labels are exchangeable with the permuted ones.
        q2_folds = make_splits(FOLD_COUNT, np.zeros_like(design.y), design.subjects, seed=seed).fold_indices[
            0
        ]
    labelings = permute_labels(design.y, design.subjects, design.strata, n_permutations, seed)
    q2, responses = cross_validate_labelings(design, design.center_subjects(X_compact), q2_folds, labelings)
    choices = np.cumprod(np.diff(q2, axis=1) >= MIN_Q2_GAIN, axis=1).sum(axis=1)
    q2 = q2[np.arange(len(q2)), choices]

    X = design.center_subjects(design.remove_batch_effects(X))
    with collect_notices():
        model = OPLSDA(1 + int(choices[0])).fit(X, design.y)
        if not model.n_components_:
            return None, np.full((3, X.shape[1]), np.nan)
        margins = _compute_jackknife_margins(model, design, X, seed)
    samples = replace(get_sample_info(design.samples).take(design.first_rows), groups=None)
    score_map = np.linalg.pinv(model.y_loadings_[:, : model.n_predictive_]).T
    diagnostics = OPLSDADiagnostics(
        feature_names=names,
        axis=None,
        scores=SamplePoints(model.transform(X), samples),
        validated_scores=SamplePoints(responses[choices[0]] @ score_map, samples),
        r2x=model.r2x_,
        r2y=model.r2y_,
        q2=float(q2[0]),
        q2_test=PermutationTestResult(float(q2[0]), q2[1:]),
        loadings=model.x_loadings_,
        vip=model.vip_,
        covariances=model.covariances_,
        correlations=model.correlations_,
    )
    return diagnostics, np.array([model.vip_, np.maximum(model.vip_ - margins, 0), model.vip_ + margins])


def cross_validate_labelings(
    design: Design, X: np.ndarray, fold_indices: np.ndarray, labelings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Q2 = 1 - PRESS / TSS (L, A) for each of `labelings` (L, n) and 1 to A orthogonal components.

    Also return the centered cross-validated responses (A, n, K) of the first labeling. The batch means that
    are subtracted come from each fold's training observations. All labelings share a fold's scatter matrix.
    """
    n_classes, batches = design.n_classes, design.center_subjects(design.batch_fractions)
    n_components = n_classes - 1 + MAX_ORTHOGONAL_COMPONENTS
    press, total_squares = (
        np.zeros((len(labelings), MAX_ORTHOGONAL_COMPONENTS)),
        np.zeros((len(labelings), 1)),
    )
    responses = np.empty((MAX_ORTHOGONAL_COMPONENTS, len(X), n_classes))
    labeling_size = len(X) * n_classes + n_components * (len(X) // FOLD_COUNT + 3 * X.shape[1])
    for fold in range(fold_indices.max() + 1):
        report_progress("Permuting the labels", fold, fold_indices.max() + 1)
        train_mask = fold_indices != fold
        solver = np.linalg.pinv(batches[train_mask], rtol=RANK_TOLERANCE)
        X_centered = X - batches @ (solver @ X[train_mask])
        X_train, X_test = X_centered[train_mask], X_centered[~train_mask]
        scatter = X_train.T @ X_train
        min_squared_norm = compute_min_squared_norm(np.trace(scatter)[None], np.array([[len(X_train)]]))
        # X_train is orthogonal to the batches, so its products with Y need no centering of Y.
        train_columns = np.zeros((len(X), X.shape[1] + len(solver)))
        train_columns[train_mask] = np.hstack([X_train, solver.T])
        for block in split_into_blocks(len(labelings), labeling_size, _MAX_BLOCK_ELEMENTS):
            Y = np.eye(n_classes).take(labelings[block].T, axis=0).reshape(len(X), -1)
            Y = design.center_subjects(Y)
            cross_products, batch_means = np.hsplit(Y.T @ train_columns, [X.shape[1]])
            components = fit_pls_from_scatter(
                cross_products.reshape(-1, n_classes, X.shape[1]),
                lambda vectors, scatter=scatter: (vectors[:, 0] @ scatter)[:, None],  # type: ignore[misc]
                min_squared_norm,
                n_components,
            )
            scores = np.tensordot(components.rotations, X_test, (2, 1))
            Y_test = Y[~train_mask] - batches[~train_mask] @ batch_means.T
            Y_test = Y_test.reshape(len(X_test), -1, n_classes).swapaxes(0, 1)
            squares = np.einsum("lnk,lnk->l", Y_test, Y_test)[:, None]
            press[block] += (
                squares
                - _compute_explained_squares(scores, components.y_loadings, Y_test)[:, n_classes - 1 :]
            )
            total_squares[block] += squares
            if not block.start:
                predictions = (scores[0, :, :, None] * components.y_loadings[0, :, None]).cumsum(axis=0)
                responses[:, ~train_mask] = predictions[n_classes - 1 :]
    return 1 - press / total_squares, responses


def _compute_explained_squares(scores: np.ndarray, y_loadings: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return |Y|^2 - |Y - sum_{c <= a} t_c q_c'|^2 for each count a, (L, A), without forming predictions.

    The shapes are (L, A, n) for the `scores` t, (L, A, K) for the `y_loadings` q, and (L, n, K) for `Y`.
    """
    overlaps = (scores @ scores.mT) * (y_loadings @ y_loadings.mT)
    predicted_squares = overlaps.cumsum(axis=1).cumsum(axis=2).diagonal(axis1=1, axis2=2)
    return 2 * (scores @ Y * y_loadings).sum(axis=2).cumsum(axis=1) - predicted_squares


def _compute_jackknife_margins(model: OPLSDA, design: Design, X: np.ndarray, seed: int) -> np.ndarray:
    """Return t_{F-1} sqrt((F - 1) / F sum_f (v_f - mean v)^2), for the VIP v_f without each of F folds."""
    fold_indices = make_splits(FOLD_COUNT, design.y, design.subjects, seed=seed).fold_indices[0]
    masks = fold_indices != np.unique(fold_indices)[:, None]
    vips = np.array([OPLSDA(model.n_orthogonal).fit(X[mask], design.y[mask]).vip_ for mask in masks])
    return -stdtrit(len(masks) - 1, TAIL_PROBABILITY) * np.sqrt((len(masks) - 1) * vips.var(axis=0))
