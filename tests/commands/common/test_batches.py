"""Leave-one-batch-out validation."""

from dataclasses import replace

import numpy as np
import pytest
from large_files import make_collinear_frame
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score

import discerna
from discerna.commands.common.batch_report import build_batch_section, describe_batches
from discerna.commands.common.batches import MAX_FOLDS, validate_batches
from discerna.commands.common.classifier_batches import validate_classifier_batches
from discerna.core.dataset import attach_metadata, make_dataset
from discerna.core.events import collect_notices
from discerna.model_selection.selection import DecisionObjective


def make_batches(batches, y=None, groups=None):
    return attach_metadata(make_dataset(np.arange(len(batches))[:, None], y, groups), batches)


def record_splits(data):
    splits = []

    def predict_batch(train_indices, test_indices):
        splits.append((train_indices, test_indices))
        return np.zeros(len(test_indices))

    with collect_notices():
        validation = validate_batches(data, predict_batch, lambda indices, _: {"rmse": len(indices)})
    return validation, splits


@pytest.mark.parametrize(
    ("batches", "groups"),
    [
        (np.repeat([1, 2, 3], 8), np.arange(24) // 3),
        (np.repeat([1, 2, 3], 8), np.tile(np.arange(8), 3)),
        (np.repeat(np.arange(50), 2), np.arange(100)),
    ],
    ids=["some shared specimens", "all specimens in each batch", "many batches"],
)
def test_training_set_shares_no_batch_or_specimen_with_the_test_set(batches, groups):
    validation, splits = record_splits(make_batches(batches, groups=groups))
    assert [entry["scored"] for entry in validation.entries] == np.unique_counts(batches).counts.tolist()
    assert len(splits) <= MAX_FOLDS
    for train_indices, test_indices in splits:
        assert len(train_indices) >= len(batches) / 2
        assert set(batches[train_indices]).isdisjoint(batches[test_indices])
        assert set(groups[train_indices]).isdisjoint(groups[test_indices])


def test_samples_without_a_batch_are_only_trained_on():
    validation, splits = record_splits(make_batches(["a", None, "b"]))
    assert [entry["batch"] for entry in validation.entries] == ["a", "b"]
    assert [train_indices.tolist() for train_indices, _ in splits] == [[1, 2], [0, 1]]
    assert record_splits(make_batches(["a", "a", None]))[0] is None


def validate_with_rule(data, predict_classes):
    """Validate a classifier that is certain of the class indices `predict_classes(training, X)`."""

    def fit_classifier(training, _):
        return lambda X: np.eye(len(training.classes))[predict_classes(training, X)]

    priors = np.full(len(data.classes), 1 / len(data.classes))
    return validate_classifier_batches(data, fit_classifier, DecisionObjective(priors, None))


@pytest.mark.parametrize("command", ["fit", "discriminant"])
def test_batches_with_missing_values_score_as_predict_does(command):
    table = make_collinear_frame(240)
    batches = np.arange(240) // 120
    options = {"method": "lda", "preprocess": "none", "folds": 3} if command == "fit" else {}
    table.loc[(batches == 1) & (table.index % 4 < 3), "v1"] = np.nan
    X, y = table.drop(columns="y"), table.y
    result = getattr(discerna, command)(X, y, batches=batches, **options)
    model = discerna.discriminant(X[:120], y[:120]).model
    expected = (model.predict(X[120:])["closest"] == y[120:]).mean()
    assert result.batch_validation.entries[1]["balanced_accuracy"] == pytest.approx(expected, abs=0.03)


def test_predicting_the_most_frequent_class_of_each_batch_scores_chance():
    data = make_batches(np.repeat([1, 2], 20), y=np.repeat([0, 1, 0, 1], [18, 2, 2, 18]))
    validation = validate_with_rule(data, lambda _, X: (X[:, 0] >= 20).astype(int))
    assert validation.overall == {"balanced_accuracy": 0.5}


def test_batches_that_equal_the_classes_cannot_be_validated():
    validation = validate_with_rule(make_batches(list("aabb"), y=list("xxyy")), None)
    assert validation.overall == {}
    assert "fewer than two classes" in describe_batches(validation)
    assert list(build_batch_section(validation).items[-1]) == ["Batch", "Samples", "Scored", "Reason"]


def test_class_of_one_batch_is_not_scored_in_it():
    data = make_batches(list("aaaaaabbbb"), y=list("wwxxyyxxyy"))
    data = replace(data, X=data.codes[:, None])
    validation = validate_with_rule(data, lambda training, X: np.searchsorted(np.unique(training.X), X[:, 0]))
    assert [(entry["scored"], entry["balanced_accuracy"]) for entry in validation.entries] == [(4, 1), (4, 1)]
    assert "omits 2 samples" in describe_batches(validation)


def test_discriminant_matches_scikit_learn_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    y, batches = np.tile([0, 1], 45), np.repeat([1, 2, 3], 30)
    X = rng.normal(size=(90, 3)) + y[:, None] + rng.normal(size=(4, 3))[batches]
    result = discerna.discriminant(X, y, batches=batches)
    for entry, batch in zip(result.to_dict()["batches"], [1, 2, 3], strict=True):
        mask = batches == batch
        y_predicted = LinearDiscriminantAnalysis().fit(X[~mask], y[~mask]).predict(X[mask])
        assert entry["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(y[mask], y_predicted))
    assert "3 batches left out in turn" in result.summary[1]
    assert discerna.load_result(result.save(tmp_path)).batches == result.batches


def test_fit_finds_no_accuracy_in_a_batch_effect():
    rng = np.random.default_rng(0)
    batches = np.repeat([0, 1, 2, 3], 40)
    y = (batches % 2) ^ (np.arange(160) % 5 == 0)
    X = rng.normal(size=(160, 8)) + 3 * rng.normal(size=(4, 8))[batches]
    result = discerna.fit(X, y, batches=batches, method="lda", preprocess="none", folds=3)
    assert result.estimate["balanced_accuracy"] > 0.75
    assert result.batch_validation.overall["balanced_accuracy"] == pytest.approx(0.5, abs=0.1)


def test_regress_reports_the_bias_of_each_batch():
    x, offsets = np.tile(np.linspace(0, 1, 30), 2), np.repeat([0.0, 5.0], 30)
    result = discerna.regress(
        x[:, None], x + offsets, metadata={"day": offsets}, batch="day", method="pls", folds=3
    )
    assert [entry["bias"] for entry in result.batches] == pytest.approx([5, -5], abs=0.1)
