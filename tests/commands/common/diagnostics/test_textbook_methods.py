import numpy as np
import pytest
from diagnostics_support import fit_best_pipeline, load_iris_with_markup, render_figure_titles
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import check_estimator
from support import assert_close, load_reference, load_table

import discerna
from discerna.commands.common.diagnostics.anfis_scene import plot_outputs_3d
from discerna.commands.common.diagnostics.pipeline_regions import map_pipeline_decisions
from discerna.commands.common.diagnostics.registry import compute_diagnostics, make_diagnostics_report
from discerna.core.dataset import make_dataset
from discerna.core.events import collect_notices
from discerna.figures.scenes import plot_scores_3d
from discerna.model_selection.splits import make_splits
from discerna.preprocessing import Autoscale, FillGaps, Logarithm, Polar


def split_table(name):
    X, y, train_mask = load_table(name)
    data = make_dataset(X, y)
    return data.take(train_mask), data.take(~train_mask)


def build_tables(method, name):
    training, test = split_table(name)
    best = fit_best_pipeline(method, training, test=test, splits=make_splits(3, training.codes))
    return make_diagnostics_report(compute_diagnostics(best)).build_tables()


def get_grid_classes(decision_map, points):
    regions = decision_map.regions
    columns, rows = (
        np.abs(axis - values[:, None]).argmin(axis=1)
        for axis, values in zip((regions.x, regions.y), points.T)
    )
    return regions.predictions[rows, columns]


def test_sequential_steps_reproduce_the_tutorial():
    tables = build_tables(discerna.SequentialDiscriminant(order=[0, 1, 2]), "iris")
    scores = tables["Step scores"]
    errors = scores[scores["Class"] != scores["Predicted class"]]
    assert errors["Sample"].tolist() == load_reference("published_tutorial")["lda"]["computed"]["wrong_rows"]
    assert scores["Step 2: 2 against 3"].isna().tolist() == (scores["Predicted class"] == 1).tolist()

    X, y, train_mask = load_table("iris")
    step_mask = train_mask & (y > 1)
    reference = LinearDiscriminantAnalysis().fit(X[step_mask], y[step_mask] == 2)
    coefficients = tables["Separating surfaces"]["Step 2: 2 against 3"].to_numpy()
    expected = np.r_[reference.coef_[0], reference.intercept_]
    assert_close(coefficients / coefficients[0], expected / expected[0])
    assert_close(scores.set_index("Sample").loc[71, "Step 2: 2 against 3"], np.r_[X[70], 1] @ coefficients)


@pytest.mark.parametrize("rule", ["lda", "qda"])
def test_sequential_regions_are_exact_for_three_linear_classes(rule):
    best = fit_best_pipeline(discerna.SequentialDiscriminant(rule=rule), load_iris_with_markup())
    diagnostics = compute_diagnostics(best)
    decision_map = diagnostics.decision_map
    assert decision_map.is_exact == (rule == "lda")
    agreement = np.mean(
        get_grid_classes(decision_map, decision_map.points.values) == diagnostics.predictions.values
    )
    assert agreement > (0.98 if rule == "lda" else 0.9)
    assert "Scores of each step" in render_figure_titles(diagnostics)


def test_plsda_response_table_has_the_reference_test_responses():
    reference = load_reference("plsda")["iris"][-1]
    table = build_tables(discerna.PLSDA(reference["ncomp"]), "iris")["PLS-DA responses"]
    assert table["Set"].value_counts().to_dict() == {"training": 120, "test": 30}
    assert_close(table.query("Set == 'test'").filter(like="Response"), reference["test_response"], 1e-6)


def test_chain_of_responses_components_and_steps_reproduces_the_tutorial(tmp_path):
    X, y, _ = load_table("iris")
    result = discerna.fit(
        X, y, method="sequential", preprocess="plsda:4,pca:2", set="order=1,2,3", split=40, folds=2, repeats=1
    )
    expected = load_reference("published_tutorial")["plsda_pca_lda"]["computed"]["4"]
    assert result.resubstitution_confusion.tolist() == expected["train"]
    assert result.test["confusion"].tolist() == expected["test"]
    result.model.save(tmp_path / "model.discerna")
    predictions = discerna.load(tmp_path / "model.discerna").predict(X)["closest"]
    assert (np.flatnonzero(predictions != y) + 1).tolist() == expected["wrong_rows"]


def test_class_responses_pass_the_estimator_checks():
    with collect_notices():
        check_estimator(discerna.ClassResponses(discerna.LDA()), on_skip=None)


def test_all_k_neighbors_of_each_test_sample_are_listed():
    training, test = split_table("wine")
    table = build_tables(discerna.KNN(21), "wine")["Neighbours of test samples"]
    distances, indices = NearestNeighbors(n_neighbors=21).fit(training.X).kneighbors(test.X)
    assert_close(table["Distance"], distances.ravel())
    assert table["Neighbour"].tolist() == training.ids[indices].ravel().tolist()


@pytest.mark.parametrize("n_noise_features", [0, 2])
def test_polar_boundary_is_a_circle_in_the_original_axes(n_noise_features):
    X, y = make_circles(100, noise=0.03, factor=0.5, random_state=0)
    noise = np.random.default_rng(0).normal(size=(100, n_noise_features))
    steps = [FillGaps(), Polar((n_noise_features, n_noise_features + 1))]
    best = fit_best_pipeline(discerna.LDA(), make_dataset(np.column_stack([noise, X + 5]), y), steps)
    decision_map = map_pipeline_decisions(best, compute_diagnostics(best))
    assert decision_map.is_exact == (n_noise_features == 0)
    assert_close(decision_map.points.values, X + 5)
    radii = np.hypot(*(decision_map.regions.boundary - 5).T)
    assert 0.7 < np.nanmin(radii) < np.nanmax(radii) < 0.8


@pytest.mark.parametrize("steps", [[Logarithm()], [Autoscale(), discerna.PCA(1)]])
def test_pipeline_regions_agree_with_the_predictions(steps):
    X, y, _ = load_table("iris")
    best = fit_best_pipeline(discerna.LDA(), make_dataset(X[:, 2:] if len(steps) == 1 else X, y), steps)
    decision_map = map_pipeline_decisions(best, compute_diagnostics(best))
    predictions = best.pipeline.compute_scores(best.data.X).argmax(axis=1)
    assert np.mean(get_grid_classes(decision_map, decision_map.points.values) == predictions) > 0.97


def test_pipeline_regions_are_omitted_if_redundant_or_without_a_plane():
    X, y, _ = load_table("iris")
    for n_features in (2, 4):
        best = fit_best_pipeline(discerna.LDA(), make_dataset(X[:, :n_features], y), [FillGaps()])
        assert map_pipeline_decisions(best, compute_diagnostics(best)) is None


def test_anfis_outputs_and_targets_lie_over_the_inputs_in_data_units():
    X, y, _ = load_table("iris")
    anfis = discerna.ANFISClassifier(output="rounded", epochs=1)
    diagnostics = compute_diagnostics(fit_best_pipeline(anfis, make_dataset(X[:, 2:], y), [Autoscale()]))
    _, targets, *outputs = plot_outputs_3d(diagnostics)[0]["data"]
    assert_close(np.column_stack([targets["x"], targets["y"]]), X[:, 2:][:, diagnostics.input_order])
    assert_close(targets["z"], y)
    assert_close(
        np.concatenate([trace["z"] for trace in outputs]), diagnostics.training_outputs.outputs[:, 0]
    )


def test_scores_are_drawn_in_three_dimensions_with_the_test_samples():
    training, test = split_table("iris")
    assert plot_scores_3d(training.X[:, :2], training, "ab", None) == []
    (figure,) = plot_scores_3d(training.X, training, "abcd", (test.X, test))
    assert_close(np.concatenate([trace["z"] for trace in figure["data"]]), np.r_[training.X, test.X][:, 2])
