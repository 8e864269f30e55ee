import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_close, has_notice, load_reference, load_table, make_blobs

import discerna
from discerna.commands.discriminant.matrices import (
    build_matrix_section,
    build_matrix_tables,
    compute_variable_matrices,
)
from discerna.commands.discriminant.scatter import analyze_scatter
from discerna.commands.discriminant.screening import compute_redundancy_test
from discerna.core.dataset import make_dataset


def test_matrices_equal_the_reference_and_mark_high_correlations():
    X, y, _ = load_table("iris")
    result = discerna.discriminant(X, y, folds=3)
    entries, reference = result.to_dict(), load_reference("canonical")["iris"]
    assert_close(entries["correlations"]["matrix"], reference["correlation"])
    expected = {str(label): np.cov(X[y == label].T) for label in (1, 2, 3)}
    for name, matrix in entries["covariances"]["classes"].items():
        assert_close(matrix, expected[name])
    assert_close(entries["covariances"]["pooled"], sum(expected.values()) / 3)
    assert result.tables["Correlation matrix"]["|r| > 0.95 with"].tolist() == ["", "", "x4", "x3"]
    assert_close(result.tables["Class covariance matrices"].iloc[4:8, 2:], expected["2"])


@pytest.mark.parametrize(("n_classes", "expected_size"), [(2, 100), (40, 46)])
def test_matrices_of_wide_data_cover_the_strongest_variables(n_classes, expected_size):
    data = make_dataset(*make_blobs(160, 300, n_classes))
    matrices = compute_variable_matrices(data, np.arange(300)[::-1], None)
    assert_close(matrices.correlations["matrix"], np.corrcoef(data.X[:, -expected_size:].T))
    assert not any(isinstance(item, pd.DataFrame) for item in build_matrix_section(matrices).items)


def test_constant_variable_named_like_a_heading_has_no_correlation():
    X, y = make_blobs(20, 2)
    data = make_dataset(pd.DataFrame({"Class": X[:, 0], "Variable": 0.1, "z": X[:, 1]}), y)
    matrices = compute_variable_matrices(data, np.arange(3), None)
    assert np.isnan(matrices.correlations["matrix"][1]).all()
    assert [table.table.shape for table in build_matrix_tables(matrices)] == [(3, 5), (3, 4), (9, 5)]


def test_redundancy_p_values_follow_from_the_reference_and_from_ancova():
    X, y, _ = load_table("wine")
    data, reference = make_dataset(X, y), load_reference("canonical")["wine"]
    test = compute_redundancy_test(analyze_scatter(data).within, has_selection=False)
    without = reference["without_feature"]
    expected_f = (np.array(without["wilks"]) / reference["wilks"][0] - 1) * 163 / 2
    assert_close(test.f_statistics, expected_f)
    assert_close(np.log(test.p_values), stats.f.logsf(expected_f, 2, 163))

    remaining = list(data.features)
    assert len(test.rounds) > 3
    for step in test.rounds:
        remaining.remove(step["weakest_feature"])
        covariates = X[:, [data.features.index(name) for name in remaining]]
        target = X[:, data.features.index(step["weakest_feature"])]
        reduced, full = (
            np.linalg.lstsq(np.column_stack([design, covariates]), target)[1][0]
            for design in (np.ones(len(y)), np.eye(3)[y - 1])
        )
        dof = len(y) - 3 - len(remaining)
        assert step["p_value"] == pytest.approx(stats.f.sf((reduced / full - 1) * dof / 2, 2, dof), rel=1e-8)


def test_rao_v_p_values_have_the_reduced_degrees_of_freedom_and_are_withheld_after_selection():
    scatter = analyze_scatter(make_dataset(*make_blobs(30, 4))).within
    test = compute_redundancy_test(scatter, has_selection=False)
    assert_close(np.log(test.rao_v_p_values), stats.chi2.logsf(test.rao_v_without, 3 * 2))
    assert np.isnan(compute_redundancy_test(scatter, has_selection=True).p_values).all()


def test_condensation_shrinks_a_singular_covariance():
    y = np.repeat([1, 2, 3], [4, 4, 3])
    X = np.random.default_rng(0).normal(size=(11, 6)) + 4 * y[:, None]
    result = discerna.discriminant(X, y, method="condensation")
    assert has_notice(result, "shrinkage", "12 variables")
    assert result.held_out["balanced_accuracy"] == 1
    with pytest.raises(discerna.DiscernaError, match="above the limit of 5,000"):
        discerna.discriminant(np.tile(X, 500), y, method="condensation")
