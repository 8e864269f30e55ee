"""kNN against R, scikit-learn and a vote that is counted one query at a time."""

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.neighbors import KNeighborsClassifier
from support import assert_close, load_reference, load_table, make_blobs

from discerna import KNN, DiscernaError, Notice, held_out
from discerna.estimators.neighbors import voting
from discerna.estimators.neighbors.search import NeighborIndex
from discerna.model_selection.splits import make_splits
from discerna.numerics.folds import FoldData, Folds

WEIGHTINGS = ("uniform", "rank", "distance", "triangular")


def count_reference_votes(X, y, query, k, weighting):
    """Return the vote proportions, and the classes that still tie after comparing sums of distances."""
    distances = np.sqrt(((X - query) ** 2).sum(axis=1))
    sorted_distances = np.sort(distances)
    min_distance, edge_distance = sorted_distances[0], sorted_distances[k]
    votes, proximity = np.zeros((2, y.max() + 1))
    for rank, distance in enumerate(sorted_distances[:k]):
        weight = {
            "uniform": 1,
            "rank": k - rank,
            "distance": 1 / distance if min_distance else float(distance == 0),
            "triangular": 1 - distance / edge_distance if edge_distance > min_distance else 1,
        }[weighting]
        tied_labels = y[distances == distance]
        class_fractions = np.bincount(tied_labels, minlength=len(votes)) / len(tied_labels)
        votes += weight * class_fractions
        proximity += (edge_distance - distance) * class_fractions
    leading_mask = np.isclose(votes, votes.max())
    winners = np.flatnonzero(leading_mask & np.isclose(proximity, proximity[leading_mask].max()))
    return votes / votes.sum(), winners


def make_lattice(n_samples, n_features, seed=0, n_classes=3, n_levels=4):
    """Return integer features, whose distances often tie, and random labels."""
    rng = np.random.default_rng(seed)
    X = rng.integers(n_levels, size=(n_samples, n_features)).astype(float)
    return X, rng.permutation(n_samples) % n_classes


@pytest.mark.parametrize("name", ["iris", "wine", "wine_autoscaled"])
def test_matches_r(name):
    X, y, train_mask = load_table(name.removesuffix("_autoscaled"))
    if name.endswith("_autoscaled"):
        X = zscore(X, ddof=1)
    cases = load_reference("knn")[name]
    result = held_out(KNN(), X, y, grid={"n_neighbors": [case["k"] for case in cases]})
    for case, loo_predictions, error_count in zip(cases, result.predictions.T, result.errors):
        test_predictions = KNN(case["k"]).fit(X[train_mask], y[train_mask]).predict(X[~train_mask])
        for actual, expected in zip(
            [*loo_predictions, *test_predictions], case["loo_class"] + case["test_class"]
        ):
            assert expected in (actual, None)  # None marks a tie, which R breaks at random.
        min_errors, max_errors = case["loo_errors_min_max"]
        assert min_errors <= error_count <= max_errors


def test_matches_published_results():
    X, y, train_mask = load_table("iris")
    predictions = KNN(7).fit(X[train_mask], y[train_mask]).predict(X[~train_mask])
    error_count = np.count_nonzero(predictions != y[~train_mask])
    assert error_count == load_reference("published_tutorial")["knn"]["computed"]["test_errors"]
    X, y, train_mask = load_table("wine")
    expected = load_reference("wine_lab")["nearest_neighbour"]["test_class"]
    assert KNN(1).fit(X[train_mask], y[train_mask]).predict(X[~train_mask]).tolist() == expected


@pytest.mark.parametrize("case", load_reference("metric")["wine_minkowski"], ids=lambda case: str(case["p"]))
def test_weighted_minkowski_matches_the_reference(case):
    X, y, train_mask = load_table("wine")
    model = KNN(1, p=case["p"], feature_weights=case["weights"]).fit(X[train_mask], y[train_mask])
    assert model.predict(X[~train_mask]).tolist() == case["test_class"]
    assert_close(model.neighbours(X[~train_mask][:10])["distance"], case["nearest_distance"], 1e-9)


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "cosine", "mahalanobis"])
def test_distance_weights_match_scikit_learn(metric):
    X, y = make_blobs(150, 5)
    metric_params = {"V": np.cov(X[:100].T)} if metric == "mahalanobis" else None
    reference = KNeighborsClassifier(4, weights="distance", metric=metric, metric_params=metric_params)
    expected = reference.fit(X[:100], y[:100]).predict_proba(X[100:])
    model = KNN(4, weights="distance", metric=metric).fit(X[:100], y[:100])
    assert_close(model.predict_proba(X[100:]), expected)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("k", [1, 2, 6])
def test_ties_match_the_reference_vote_despite_rounding(weighting, k):
    X, y = make_lattice(100, 3)
    X_train, X_test = np.split(X * 0.1 + 7, [60])
    model = KNN(k, weights=weighting).fit(X_train, y[:60])
    results = zip(X[60:], model.predict_proba(X_test), model.predict(X_test), model.undecided(X_test))
    for query, probabilities, prediction, is_undecided in results:
        expected, winners = count_reference_votes(X[:60], y[:60], query, k, weighting)
        assert_close(probabilities, expected, 1e-6)
        assert (prediction, is_undecided) == (winners[0], len(winners) > 1)


@pytest.mark.parametrize("labels", [["a", "b"], ["z", "b"]])
def test_tied_vote_goes_to_the_nearer_class_regardless_of_its_name(labels):
    model = KNN(2).fit([[0], [3]], labels)
    assert model.predict([[2.9]]).tolist() == ["b"]
    assert not model.undecided([[2.9]])[0]


@pytest.mark.parametrize(("X", "y"), [([[0], [2]], ["a", "b"]), ([[2], [0]], ["b", "a"])])
def test_exact_tie_is_undecided_in_any_sample_order(X, y):
    model = KNN(1).fit(X, y)
    assert model.predict([[1]]).tolist() == ["a"]
    assert model.undecided([[1]])[0]
    assert model.predict_proba([[1]]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize(
    "parameters", [{}, {"priors": "equal"}, KNN.metadata.command_defaults, {"p": 1}], ids=str
)
@pytest.mark.parametrize("n_features", [2, 12])
def test_fast_cross_validation_equals_refitting_on_tied_data(parameters, n_features):
    X, y = make_lattice(47, n_features, seed=n_features)
    X = np.r_[X, X[:9]] * 0.37 + 100 * (np.arange(56) % 2)[:, None]
    y = np.r_[y, y[9:18]]
    grid = [{"n_neighbors": k, "weights": weighting} for k in (9, 1, 2, 60) for weighting in WEIGHTINGS]
    splits = make_splits(5, y)
    folds = Folds.from_test_indices(FoldData(X, y, 3), splits.get_test_indices(0))
    fold_scores = KNN(**parameters).cross_validate_folds(folds, grid)
    result = KNN(**parameters).cross_validate_samples(X, y, splits.fold_indices[0], grid, return_scores=True)
    for fold, test_indices in enumerate(splits.get_test_indices(0)):
        for grid_index, point in enumerate(grid):
            refitted = KNN(**parameters | point).fit(*folds.get_training_set(fold))
            expected = refitted.predict_proba(X[test_indices])
            assert_close(fold_scores[grid_index, fold, : len(test_indices)], expected, 1e-9)
            assert_close(result.scores[grid_index, test_indices], expected, 1e-9)
            predictions = result.predictions[test_indices, grid_index]
            np.testing.assert_array_equal(predictions, refitted.predict(X[test_indices]))


def test_permutation_scores_equal_those_of_relabeled_data():
    X, y = make_blobs(60, 4)
    folds = Folds.from_test_indices(FoldData(X, y, 3), make_splits(4, y).get_test_indices(0))
    y_permuted = np.random.default_rng(0).permutation(y)
    grid = [{"n_neighbors": 7}, {"n_neighbors": 2}]
    (scores,) = KNN(priors="equal").cross_validate_permutations(folds, y_permuted[None], grid)
    relabeled = Folds(FoldData(X, y_permuted, 3), folds.test_indices, folds.valid_test_mask)
    assert_close(scores, KNN(priors="equal").cross_validate_folds(relabeled, grid))


@pytest.mark.parametrize("priors", [None, "equal"])
@pytest.mark.parametrize("weighting", ["uniform", "triangular"])
@pytest.mark.parametrize(("n_samples", "n_levels", "n_classes"), [(40, 5, 2), (400, 6, 3), (600, 1000, 150)])
def test_compiled_vote_equals_the_numpy_vote(monkeypatch, priors, weighting, n_samples, n_levels, n_classes):
    X, y = make_lattice(n_samples, 3, n_classes=n_classes, n_levels=n_levels)
    model = KNN(weights=weighting, priors=priors).fit(X, y)
    grid = [{"n_neighbors": k} for k in (45, 1, 2, 3, 4, 10, 38)]

    def cross_validate():
        fold_indices = np.arange(n_samples) // 2
        return model.cross_validate_samples(X * 0.1, y, fold_indices, grid, return_scores=False).predictions

    expected_predictions, expected_curve = cross_validate(), model.compute_error_curve()
    monkeypatch.setattr(NeighborIndex, "should_compile", lambda *_: True)
    np.testing.assert_array_equal(cross_validate(), expected_predictions)
    assert_close(model.compute_error_curve(), expected_curve)
    assert expected_predictions.dtype == (np.int8 if n_classes < 128 else np.int16)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("n_folds", [3, 4000])
def test_merging_duplicates_does_not_change_predictions(monkeypatch, is_compiled, n_folds):
    X, y = make_lattice(4000, 2, n_levels=12)
    monkeypatch.setattr(NeighborIndex, "should_compile", lambda *_: is_compiled)
    model = KNN(30, priors="equal")
    grid = [{"n_neighbors": 1}, {"n_neighbors": 40}]

    def compute_predictions():
        result = model.cross_validate_samples(X, y, np.arange(4000) % n_folds, grid, return_scores=False)
        return result.predictions, model.fit(X, y).predict_proba(X[:50] + 0.3)

    with_merging = compute_predictions()
    monkeypatch.setattr(voting, "merge_duplicates", lambda *_: None)
    for actual, expected in zip(with_merging, compute_predictions()):
        assert_close(actual, expected)


def test_auto_selects_the_largest_k_of_minimum_error():
    X, y = make_blobs(90, 3, separation=2)
    model = KNN("auto").fit(X, y)
    error_counts = held_out(KNN(), X, y, grid={"n_neighbors": model.curve_["n_neighbors"]}).errors
    assert_close(model.curve_["error"] * len(X), error_counts)
    assert model.n_neighbors_ == np.flatnonzero(error_counts == error_counts.min())[-1] + 1


def test_auto_leaves_out_whole_groups():
    groups = np.repeat(np.arange(60), 3)
    X, y = np.random.default_rng(0).normal(size=(60, 4))[groups], groups % 2
    assert KNN("auto").fit(X, y).curve_["error"].min() == 0
    assert KNN("auto").fit(X, y, groups).curve_["error"].min() > 0.3


def test_equal_priors_detect_a_rare_class():
    y = (np.arange(2000) % 25 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(2000, 2)) + 1.5 * y[:, None]
    assert held_out(KNN(25), X, y).predictions[y == 1].mean() < 0.4
    assert held_out(KNN(25, priors="equal"), X, y).predictions[y == 1].mean() > 0.65


@pytest.mark.parametrize("weighting", ["uniform", "triangular"])
def test_equal_priors_do_not_leak_the_held_out_class(weighting):
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    model, grid = KNN(priors="equal", weights=weighting), {"n_neighbors": [2, 3, 4]}
    error_rates = [held_out(model, rng.normal(size=(90, 20)), y, grid=grid).errors / 90 for _ in range(20)]
    assert np.mean(error_rates, axis=0).min() > 2 / 3 - 0.05


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_listed_neighbors_sum_to_the_probabilities(weighting):
    X, y = make_lattice(80, 3)
    model = KNN(5, weights=weighting).fit(X[:70], y[:70])
    table = model.neighbours(X[70:], count=70)
    class_totals = table.pivot_table("share", "sample", "class", "sum", fill_value=0)
    assert_close(class_totals, model.predict_proba(X[70:]), 1e-6)
    assert_close(table["distance"], np.linalg.norm(X[70 + table["sample"]] - X[table["row"]], axis=1))
    assert_close(model.neighbours(X[70:], count=1)["distance"], table.groupby("sample")["distance"].min())


def test_more_neighbors_than_samples_gives_a_notice():
    with pytest.warns(Notice, match="only 3 training samples"):
        assert KNN(9).fit([[0], [1], [5]], list("aab")).predict([[5]]).tolist() == ["a"]


def test_fit_copies_the_training_samples():
    X, y = make_blobs(30, 2)
    model, X_original = KNN(1).fit(X, y), X.copy()
    X[:] = 0
    np.testing.assert_array_equal(model.predict(X_original), y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_neighbors": 0}, r"\bn_neighbors \w+ be .*0"),
        ({"p": 0.5}, r"\bp \w+ be .*0\.5"),
        ({"feature_weights": [1, -1]}, "feature_weights must be 2 numbers"),
        ({"metric": "mahalanobis", "covariance": np.eye(3)}, "2 x 2"),
        ({"covariance": np.eye(2)}, "requires metric='mahalanobis'"),
        ({"priors": [1, 2]}, "priors must be 3"),
    ],
)
def test_invalid_parameter_raises(parameters, message):
    with pytest.raises(DiscernaError, match=message):
        KNN(**parameters).fit(*make_blobs(30, 2))
