import numpy as np
import pandas as pd
import pytest
from diagnostics_support import IRIS_FEATURES, fit_best_pipeline, load_iris_with_markup, render_figure_titles
from support import assert_close, load_table

import discerna
from discerna import PCA, ANFISClassifier, ANFISRegressor, DiscernaError
from discerna.commands.common.diagnostics.anfis import diagnose_anfis
from discerna.commands.common.diagnostics.anfis_report import ANFISReport
from discerna.commands.common.diagnostics.anfis_tables import build_rule_table
from discerna.core.dataset import make_dataset
from discerna.preprocessing import Autoscale, FillGaps, LogLike, Pareto


def export_fis_file(best, directory):
    [(name, text)] = ANFISReport(diagnose_anfis(best)).build_files().items()
    (directory / name).write_text(text, encoding="utf-8")
    return directory / name


def predict_with_file(path, X):
    return discerna.load(path).predict(X).drop(columns="id").to_numpy()


@pytest.mark.parametrize(
    ("steps", "has_missing"), [([], False), ([Autoscale()], False), ([FillGaps(), Pareto()], True)]
)
def test_fis_file_is_in_the_units_of_the_data(tmp_path, steps, has_missing):
    X, y, _ = load_table("wine")
    X_complete = np.column_stack([X, np.full(len(X), 5.0)])
    X = X_complete.copy()
    if has_missing:
        X[3, 2] = np.nan
    best = fit_best_pipeline(ANFISClassifier(), make_dataset(X, y), steps)
    path = export_fis_file(best, tmp_path)
    assert path.name == "system.fis"
    expected = best.pipeline.method.predict_outputs(best.pipeline.transform(X_complete))
    assert_close(predict_with_file(path, X_complete), expected, 1e-9)


@pytest.mark.parametrize("step", [LogLike(), PCA(2)])
def test_fis_file_rejects_raw_features_after_noninvertible_preprocessing(tmp_path, step):
    best = fit_best_pipeline(ANFISClassifier(), load_iris_with_markup(), [step])
    path = export_fis_file(best, tmp_path)
    assert path.name == "system-on-prepared-inputs.fis"
    expected = best.pipeline.method.predict_outputs(best.X_transformed)
    assert_close(predict_with_file(path, best.X_transformed), expected)
    with pytest.raises(DiscernaError, match="prepared"):
        predict_with_file(path, best.data)


def test_classifier_rules_and_figures():
    data = load_iris_with_markup(IRIS_FEATURES[2:])
    best = fit_best_pipeline(ANFISClassifier("grid"), data, [Autoscale()], test=data.take(np.arange(60, 150)))
    diagnostics = diagnose_anfis(best)
    rules = build_rule_table(diagnostics).set_index("If")
    assert rules.loc["<b>petal length is low and petal width is low", "Then"].startswith("</script>")
    assert rules.loc["<b>petal length is high and petal width is high", "Then"].startswith("c (")
    assert_close(rules["Firing strength, %"].sum(), 100, 2e-3)
    surface, test = diagnostics.surface, diagnostics.test_outputs
    assert_close(surface.coordinates[surface.input_names.index("petal width")][[0, -1]], [0.1, 2.5])
    assert (test.outputs.argmax(axis=1) == test.targets.argmax(axis=1)).mean() > 0.9
    expected_titles = {"Output surface", "Output against target: test samples", "Separating surfaces"}
    assert expected_titles < render_figure_titles(diagnostics)


def test_regressor_rules_state_the_formula():
    doses = np.linspace(10, 20, 50)
    data = make_dataset(pd.DataFrame({"dose": doses}), target=7 - 3 * doses)
    diagnostics = diagnose_anfis(fit_best_pipeline(ANFISRegressor("grid"), data, [Autoscale()], test=data))
    rules = build_rule_table(diagnostics)
    assert sorted(rules["If"]) == ["dose is high", "dose is low"]
    assert set(rules["Then"]) == {"response = 7 − 3 × dose"}
    assert "Output" in render_figure_titles(diagnostics)
