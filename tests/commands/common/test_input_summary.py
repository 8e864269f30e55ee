"""The methods paragraph accounts for every sample and variable that was read."""

import numpy as np
import pandas as pd
import pytest

import discerna
from discerna.commands.common.validation_text import describe_nested_validation
from discerna.commands.compare.summary import describe_permutation_test
from discerna.model_selection.permutation import PermutationTestResult


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """64 rows: 20 specimens of a and 10 of b in duplicate, 2 of another class, and 2 without a label."""
    rng = np.random.default_rng(0)
    labels = ["a"] * 40 + ["b"] * 20 + ["c"] * 2 + [""] * 2
    table = pd.DataFrame(rng.normal(size=(64, 5)), columns=["u", "v", "w", "dropped", "only_a"])
    table = table.assign(label=labels, specimen=[f"s{index // 2}" for index in range(64)])
    table.loc[[4, 5, 44], "u"] = np.nan
    table.loc[40:, "only_a"] = np.nan
    path = tmp_path_factory.mktemp("methods") / "table.csv"
    table.to_csv(path, index=False)
    return path


def test_methods_give_counts_exclusions_and_imputation(path):
    options = {"label": "label", "group": "specimen", "drop": "dropped", "non_detects": "no"}
    data = discerna.read(path, exclude_rows="1-2", **options)
    result = discerna.fit(data, method="lda", preprocess="none", folds=3, classes="a,b")
    for expected in (
        "58 samples from 29 specimens in 2 classes (a: 38, b: 20)",
        "2 on request; 2 for having no class label; 2 for belonging to a class that was not analysed (c)",
        "dropped (on request); only_a (missing in nearly all samples of one class)",
        "3 missing values",
        "imputed by the median",
        "nested cross-validation with 3 outer folds",
        "area under the ROC curve",
    ):
        assert expected in result.methods
    assert "test set" not in result.methods


def test_a_split_is_a_test_set_and_no_exclusion():
    result = discerna.fit("example:wine", method="lda", preprocess="none", folds=3, split=0.5)
    assert f"A test set of {178 - len(result.data)} samples, the last of each class" in result.methods
    assert "excluded" not in result.methods


def test_an_approximate_inner_loop_is_declared():
    assert "9-fold cross-validation on the other outer" in describe_nested_validation(20, True, "tuning")
    assert "5 outer folds, formed by merging the 10" in describe_nested_validation(10, True, "tuning", True)
    assert "approximates" in describe_nested_validation(5, False, "tuning")


@pytest.mark.parametrize(
    ("observed_score", "n_permutations", "expected"),
    [(0.9, 99, "is significantly higher"), (0.5, 99, "not significantly"), (0.9, 9, "too few")],
)
def test_the_conclusion_of_a_permutation_test_follows_its_p_value(observed_score, n_permutations, expected):
    permuted_scores = np.linspace(0.4, 0.6, n_permutations)
    test = PermutationTestResult(observed_score=observed_score, permuted_scores=permuted_scores)
    assert expected in describe_permutation_test(test)
