import numpy as np
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator
from support import assert_close, load_table, make_blobs

from discerna.core.errors import Notice
from discerna.numerics.folds import FoldData, Folds
from discerna.numerics.scatter import compute_class_stats
from discerna.preprocessing import SelectVariables


def compute_wilks_lambda(X, y, columns):
    X_subset = X[:, list(columns)]
    within = np.vstack([X_subset[y == k] - X_subset[y == k].mean(axis=0) for k in np.unique(y)])
    total = X_subset - X_subset.mean(axis=0)
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


def select_by_determinants(X, y, enter=0.05, remove=0.1):
    """Return the selection and its events, with every lambda computed from two determinants."""
    n_classes, selected, events = len(np.unique(y)), [], []

    def compute_p_value(smaller_set, larger_set):
        dof = len(X) - n_classes - len(smaller_set)
        f_statistic = (
            (compute_wilks_lambda(X, y, smaller_set) / compute_wilks_lambda(X, y, larger_set) - 1)
            * dof
            / (n_classes - 1)
        )
        return stats.f.sf(f_statistic, n_classes - 1, dof)

    while len(selected) < X.shape[1]:
        best = min(
            set(range(X.shape[1])) - set(selected), key=lambda j: compute_wilks_lambda(X, y, [*selected, j])
        )
        p_value = compute_p_value(selected, [*selected, best])
        if p_value > enter:
            break
        selected.append(best)
        events.append((best, True, p_value, compute_wilks_lambda(X, y, selected)))
        while True:
            worst = min(selected, key=lambda j: compute_wilks_lambda(X, y, [i for i in selected if i != j]))
            remaining = [i for i in selected if i != worst]
            p_value = compute_p_value(remaining, selected)
            if p_value <= remove:
                break
            selected = remaining
            events.append((worst, False, p_value, compute_wilks_lambda(X, y, selected)))
    return selected, events


def make_samples_with_proxy_feature(seed, n_samples=80, n_features=8):
    """Feature 0 is a noisy sum of features 1 to 3, so it enters first and is removed after they enter."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % 2
    X = rng.normal(size=(n_samples, n_features))
    X[:, 1:4] += 1.3 * y[:, None]
    X[:, 0] = X[:, 1:4].sum(axis=1) + 1.4 * rng.normal(size=n_samples)
    return X, y


@pytest.mark.parametrize(("n_samples", "n_features"), [(80, 8), (90, 95)])
def test_cholesky_updates_match_the_determinant_reference(n_samples, n_features):
    removal_count = 0
    for seed in range(6):
        X, y = make_samples_with_proxy_feature(seed, n_samples, n_features)
        expected_selection, expected_events = select_by_determinants(X, y, enter=0.02)
        step, folds = SelectVariables(enter=0.02), Folds.from_training_set(X, y)
        assert list(step.select_features(folds)[0]) == expected_selection
        events = step.get_search(folds).histories[0][: len(expected_events)]
        assert [(event.feature_index, event.entered) for event in events] == [
            event[:2] for event in expected_events
        ]
        assert_close(
            [(event.p_value, event.wilks_lambda) for event in events],
            [event[2:] for event in expected_events],
        )
        removal_count += sum(not event.entered for event in events)
    assert removal_count


def test_wine_gives_the_known_order_of_entry():
    X, y, _ = load_table("wine")
    assert SelectVariables(5).fit(X, y).selected_.tolist() == [6, 9, 12, 0, 1]


@pytest.mark.parametrize(("n_samples", "n_features"), [(300, 9), (60, 30), (40, 300)])
def test_fold_selections_match_refits_for_any_order_of_n_variables(n_samples, n_features):
    X, y = make_blobs(n_samples, n_features, separation=0.4)
    folds = Folds.from_test_indices(FoldData(X, y, 3), [np.arange(start, n_samples, 7) for start in range(7)])
    for n_variables in (4, 8, 1):
        view = SelectVariables(n_variables).transform_folds(folds)
        for fold in range(len(folds)):
            X_train, y_train = folds.get_training_set(fold)
            step = SelectVariables(n_variables).fit(X_train, y_train)
            assert np.array_equal(view.X[fold], step.transform(X))
            assert np.array_equal(view.X_test[fold], step.transform(folds.X_test[fold]))
            assert_close(
                view.get_class_stats(True).scatter[fold],
                compute_class_stats(step.transform(X_train), y_train, 3, True).scatter,
            )


@pytest.mark.parametrize("n_features", [10, 200])
def test_invariant_to_offset_scale_and_redundant_features(n_features):
    X, y = make_blobs(60, n_features, separation=0.5)
    expected = SelectVariables(5).fit(X, y).selected_.tolist()
    for X_transformed in (X + 1e9, X * np.logspace(-6, 6, n_features), np.c_[X, X, np.ones(60)]):
        assert SelectVariables(5).fit(X_transformed, y).selected_.tolist() == expected


def test_a_column_that_is_constant_within_classes_enters_first():
    X, y = make_blobs(30, 5, n_classes=2)
    X[:, 3] = y
    assert SelectVariables(3).fit(X, y).selected_[0] == 3


def test_n_variables_above_the_rank_is_reduced_with_a_notice():
    X, y = make_blobs(12, 40)
    with pytest.warns(Notice, match="Only 9 of the 20"):
        assert SelectVariables(20).fit_transform(X, y).shape == (12, 9)


def test_passes_the_scikit_learn_estimator_checks():
    assert all(check["status"] != "failed" for check in check_estimator(SelectVariables(), on_skip=None))
