"""Textbook implementations of the methods, which share no algebra with the product.

A classifier is a function `(X, y, X_new, **parameters)` that returns the probabilities of `X_new`.
A preprocessing step is a function `(X, X_new)` that is fitted on `X` and returns both transformed.
"""

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax


def compute_priors(priors, y):
    """Return the class proportions if `priors` is None, and otherwise equal priors."""
    class_counts = np.bincount(y)
    return class_counts / len(y) if priors is None else np.full(len(class_counts), 1 / len(class_counts))


def predict_gaussian(X, y, X_new, pooling=1.0, shrinkage=0.0, target="diagonal", priors=None):
    """Apply Bayes' rule to normal classes: LDA for `pooling=1`, and QDA for `pooling=0`."""
    class_samples = [X[y == label] for label in range(y.max() + 1)]
    class_covariances = [np.atleast_2d(np.cov(samples.T)) for samples in class_samples]
    scatter = sum((len(samples) - 1) * S for samples, S in zip(class_samples, class_covariances))
    pooled = scatter / (len(X) - len(class_samples))
    variances = np.diag(pooled)
    shrinkage_target = np.diag(variances) if target == "diagonal" else variances.mean() * np.eye(len(pooled))
    log_densities = []
    for samples, S in zip(class_samples, class_covariances):
        covariance = (1 - shrinkage) * ((1 - pooling) * S + pooling * pooled) + shrinkage * shrinkage_target
        centered = X_new - samples.mean(axis=0)
        squared_distances = (centered * np.linalg.solve(covariance, centered.T).T).sum(axis=1)
        log_densities.append(-0.5 * (squared_distances + np.linalg.slogdet(covariance)[1]))
    return softmax(np.array(log_densities).T + np.log(compute_priors(priors, y)), axis=1)


def predict_pls(X, y, X_new, n_components, rule="argmax", priors=None):
    """Regress the class indicators by PLS2 with explicit deflation, and apply the decision `rule`."""
    Y = np.eye(y.max() + 1)[y]
    X_residual, Y_residual, new_residual = X - X.mean(axis=0), Y - Y.mean(axis=0), X_new - X.mean(axis=0)
    Y_fitted, Y_new = np.zeros(Y.shape), np.zeros((len(X_new), Y.shape[1]))
    for _ in range(n_components):
        weights = np.linalg.svd(X_residual.T @ Y_residual, full_matrices=False)[0][:, 0]
        scores, new_scores = X_residual @ weights, new_residual @ weights
        x_loadings = X_residual.T @ scores / (scores @ scores)
        y_loadings = Y_residual.T @ scores / (scores @ scores)
        X_residual -= np.outer(scores, x_loadings)
        Y_residual -= np.outer(scores, y_loadings)
        new_residual -= np.outer(new_scores, x_loadings)
        Y_fitted += np.outer(scores, y_loadings)
        Y_new += np.outer(new_scores, y_loadings)
    if rule == "lda":
        axes = np.linalg.svd(Y_fitted, full_matrices=False)[2][: min(n_components, y.max())].T
        return predict_gaussian(Y_fitted @ axes, y, Y_new @ axes, priors=priors)
    Y_new += Y.mean(axis=0)
    return softmax(Y_new if rule == "argmax" else -np.abs(1 - Y_new), axis=1)


def predict_kernel_ridge(X, y, X_new, kernel, width, ridge):
    """Regress the class indicators by class-weighted kernel ridge. `width` is in median distances."""
    distances = np.sort(pdist(X))
    bandwidth = width * distances[len(distances) // 2]

    def compute_kernel(samples):
        scaled = cdist(samples, X) / bandwidth
        return np.exp(-scaled if kernel == "exponential" else -0.5 * scaled**2)

    n_classes = y.max() + 1
    weights = len(y) / n_classes / np.bincount(y)[y]
    targets = np.eye(n_classes)[y] - 1 / n_classes
    coefficients = np.linalg.solve(compute_kernel(X) + np.diag(ridge / weights), targets)
    return softmax(compute_kernel(X_new) @ coefficients, axis=1)


def autoscale(X, X_new):
    return [(samples - X.mean(axis=0)) / X.std(axis=0, ddof=1) for samples in (X, X_new)]


def fill_medians(X, X_new):
    return [np.where(np.isnan(samples), np.nanmedian(X, axis=0), samples) for samples in (X, X_new)]


def transform_arcsinh(X, X_new):
    return [np.arcsinh(samples / np.quantile(np.abs(X), 0.1, axis=0)) for samples in (X, X_new)]


def make_pca_projection(n_components):
    """Return the step that projects on the first principal components."""

    def project(X, X_new):
        axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:n_components].T
        return [(samples - X.mean(axis=0)) @ axes for samples in (X, X_new)]

    return project


def cross_validate(predict, X, y, splits, parameters, steps=()):
    """Return the out-of-fold probabilities of the classifier `predict`, one repeat after another."""
    repeats = []
    for fold_indices in splits.fold_indices:
        probabilities = np.empty((len(y), y.max() + 1))
        for fold in np.unique(fold_indices):
            test_mask = fold_indices == fold
            X_train, X_test = X[~test_mask], X[test_mask]
            for step in steps:
                X_train, X_test = step(X_train, X_test)
            probabilities[test_mask] = predict(X_train, y[~test_mask], X_test, **parameters)
        repeats.append(probabilities)
    return np.concatenate(repeats)
