import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from support import REFERENCE, assert_close, load_reference, load_table, require_dataset

import discerna
from discerna import ANFISClassifier, ANFISRegressor
from discerna.core.errors import DiscernaError, Notice
from discerna.io.options import ReadOptions
from discerna.models.fuzzy import save_fis

REFERENCE_TEXT = (REFERENCE / "sugeno.fis").read_text()


def load_text(directory, text, encoding="utf-8"):
    (directory / "system.fis").write_bytes(text.encode(encoding))
    return discerna.load(directory / "system.fis")


def predict_outputs(model, data):
    return model.predict(data).drop(columns="id").to_numpy()


def evaluate_in_octave(directory, names, X):
    """Return the outputs of the fuzzy-logic-toolkit for each of the files <name>.fis."""
    if shutil.which("octave") is None:
        pytest.skip("Octave is not installed")
    np.savetxt(directory / "rows.txt", X)
    script = "try, pkg load fuzzy-logic-toolkit; catch, exit(9); end; X = load('rows.txt');"
    for name in names:
        script += f"Y = evalfis(X, readfis('{name}.fis')); save -ascii -double {name}.txt Y;"
    process = subprocess.run(
        ["octave", "-qf", "--eval", script], cwd=directory, capture_output=True, text=True
    )
    if process.returncode == 9:
        pytest.skip("Octave has no fuzzy-logic-toolkit")
    assert process.returncode == 0, process.stderr
    return [np.loadtxt(directory / f"{name}.txt", ndmin=2) for name in names]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (REFERENCE_TEXT, "utf-8"),
        (REFERENCE_TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (REFERENCE_TEXT.replace("\n", "\r"), "utf-16"),
        ("% by hand\n" + REFERENCE_TEXT.replace("=", " = ").replace("\n", " \n\n").upper(), "utf-8"),
        (REFERENCE_TEXT.replace("short", "короткий лепесток").replace("[1.1 6]", "[-1.1, 6e0]"), "cp1251"),
        (REFERENCE_TEXT.replace("[1.1 6]", "[1.1 6 0 0]").replace("4.25 5.5]", "4.25 5.5 0]"), "utf-8"),
    ],
    ids=["plain", "Windows", "UTF-16", "comments and spacing", "Cyrillic", "padded"],
)
def test_reference_system_gives_the_reference_outputs(tmp_path, text, encoding):
    expected = load_reference("sugeno")
    actual = load_text(tmp_path, text, encoding).predict(np.array(expected["inputs"]))
    assert list(actual) == ["id", "prediction"]
    assert_close(actual["prediction"], expected["outputs"], 1e-12)


@pytest.mark.parametrize(
    ("system", "table_path", "rmse", "digits"),
    [
        ("grid_gbell_constant/ANFIS.fis", "grid_gbell_constant/labANFIS.dat", 0.02730, 5),
        ("grid_gbell_constant/ANFIS.fis", "grid_gbell_constant/ANFIS.dat", 0.07166, 5),
        ("cluster_21_inputs/anfis.fis", "cluster_21_inputs/ces.dat", 0.1427, 4),
    ],
)
def test_real_systems_reproduce_their_rmse(system, table_path, rmse, digits):
    path = require_dataset(f"fis/{table_path}")
    actual = discerna.load(require_dataset(f"fis/{system}")).predict(path)["prediction"]
    targets = np.loadtxt(path.read_text().splitlines())[:, -1]
    assert round(np.sqrt(np.mean((actual - targets) ** 2)), digits) == rmse


def test_real_system_reproduces_its_rmse_on_a_mat_file():
    path, model = (
        require_dataset("fis/grid_gauss_linear/dataSet.mat"),
        discerna.load(require_dataset("fis/grid_gauss_linear/anfis.fis")),
    )
    actual = model.predict(model.schema.read(path, ReadOptions(sheet="data2")))["prediction"]
    assert round(np.sqrt(np.mean((actual - loadmat(path)["data2"][:, -1]) ** 2)), 4) == 0.5100


def test_other_operators_and_membership_functions_match_octave(tmp_path):
    spline_text = REFERENCE_TEXT.replace("'trapmf',[-1 0 2 3.5]", "'zmf',[1 4]").replace(
        "'trimf',[2", "'pimf',[1 2"
    )
    texts = {
        "minimum": REFERENCE_TEXT.replace("AndMethod='prod'", "AndMethod='min'").replace(
            "'max'", "'algebraic_sum'"
        ),
        "summed": REFERENCE_TEXT.replace("wtaver", "wtsum").replace(
            "'linear',[0.1 0.3 1.2]", "'constant',[2]"
        ),
        "splines": spline_text.replace("'gaussmf',[1.1 6]", "'smf',[3 7]").replace(
            "'gaussmf',[0.5 2.1]", "'gauss2mf',[0.5 1.5 0.3 2]"
        ),
        "sigmoids": REFERENCE_TEXT.replace("'trapmf',[-1 0 2 3.5]", "'sigmf',[-2 3]")
        .replace("'trimf',[2 4.25 5.5]", "'dsigmf',[3 2 2 5]")
        .replace("'gaussmf',[1.1 6]", "'psigmf',[2 5 -3 7]"),
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.fis").write_text(text)
    X = np.array(load_reference("sugeno")["inputs"])[::3]
    for name, expected in zip(texts, evaluate_in_octave(tmp_path, texts, X)):
        assert_close(predict_outputs(discerna.load(tmp_path / f"{name}.fis"), X), expected, 1e-12)


def test_the_real_system_with_unused_inputs_agrees_with_octave(tmp_path):
    text = require_dataset("fis/trapmf_sparse_rules/anfis.fis").read_text()
    X = np.random.default_rng(0).uniform(-1.5, 1.5, (8, 3))
    actual = predict_outputs(load_text(tmp_path, text), X)
    assert_close(actual, evaluate_in_octave(tmp_path, ["system"], X)[0], 1e-12)


def test_written_files_give_the_same_outputs_here_and_in_octave(tmp_path):
    X, y, _ = load_table("iris")
    X = pd.DataFrame(
        X * [1, 1000, 1e-3, 1] + 50, columns=["sepal length", "5'-AMP", "длина", "w=[1]"]
    ).assign(c=3.0)
    estimators = {
        "default": ANFISClassifier().fit(X, y),
        "triangles": ANFISClassifier(membership="triangle", consequent="constant", output="rounded").fit(
            X, y
        ),
        "trapezoids": ANFISRegressor(membership="trapezoid", n_memberships=[1, 2, 3, 2, 2]).fit(X, y),
        "subtractive": ANFISClassifier("subtractive").fit(X, y),
        "cmeans": ANFISRegressor("cmeans").fit(X, y),
    }
    X_subset = X.iloc[::30]
    for name, anfis in estimators.items():
        save_fis(anfis, tmp_path / f"{name}.fis")
        assert_close(
            predict_outputs(discerna.load(tmp_path / f"{name}.fis"), X.iloc[:, ::-1]),
            anfis.predict_outputs(X),
            1e-9,
        )
    for anfis, expected in zip(estimators.values(), evaluate_in_octave(tmp_path, estimators, X_subset)):
        assert_close(anfis.predict_outputs(X_subset), expected, 1e-9)


def test_columns_are_matched_by_name_or_without_a_header_by_position(tmp_path):
    model, path = load_text(tmp_path, REFERENCE_TEXT), tmp_path / "new.csv"
    expected = predict_outputs(model, np.array([[1.4, 0.2], [4.7, 1.4]]))
    for text in (
        "note;Petal width;petal_length\na;0,2;1,4\nb;1,4;4,7",
        "1.4,0.2\n4.7,1.4",
        "1.4 0.2 1\n4.7 1.4 2",
        "1.4,0.2,setosa\n4.7,1.4,versicolor",
    ):
        path.write_text(text)
        assert_close(predict_outputs(model, path), expected)
    path.write_text("petal_length,sepal_width\n1.4,0.2\n4.7,1.4")
    with pytest.raises(DiscernaError, match="petal_width"):
        model.predict(path)


def test_system_trained_without_a_header_matches_columns_by_number(tmp_path):
    X, y, _ = load_table("wine")
    np.savetxt(tmp_path / "wine.data", np.c_[y, X], "%g", ",")
    discerna.fit(discerna.read(tmp_path / "wine.data", label=1), method="anfis").save(tmp_path / "out")
    actual = predict_outputs(discerna.load(tmp_path / "out" / "system.fis"), tmp_path / "wine.data")
    assert (actual.argmax(axis=1) + 1 == y).mean() > 0.98


def test_samples_with_missing_values_or_no_firing_rule_get_no_prediction(tmp_path):
    model = load_text(tmp_path, REFERENCE_TEXT.replace("NumRules=5", "NumRules=3").split("3 2, 4")[0])
    with pytest.warns(Notice) as notices:
        actual = predict_outputs(model, np.array([[1, np.nan], [7, 1], [1, 1]]))
    assert np.isnan(actual[:, 0]).tolist() == [True, True, False]
    assert ["missing values" in str(notices[0].message), "no rule" in str(notices[1].message)] == [True, True]


@pytest.mark.parametrize(
    ("second_output", "aggregation", "expected", "notice"),
    [(0, "sum", (4 + 0.25 * 8) / 1.75, "counts as 0"), (1, "max", (1.5 * 4 + 0.25 * 8) / 1.75, "summed")],
)
def test_matlab_is_followed_where_octave_differs(tmp_path, second_output, aggregation, expected, notice):
    text = (
        REFERENCE_TEXT.split("[Rules]")[0]
        .replace("NumRules=5", "NumRules=3")
        .replace("'sum'", f"'{aggregation}'")
    )
    text = text.replace("[0.02 0.1 0.95]", "[0 0 4]").replace("[0.1 0.3 1.2]", "[0 0 8]")
    with pytest.warns(Notice, match=notice):
        model = load_text(
            tmp_path, f"{text}[Rules]\n1 0, 1 (1) : 1\n1 0, {second_output} (0.5) : 1\n1 0, 2 (0.25) : 1"
        )
    assert_close(predict_outputs(model, np.array([[1.0, 1.0]])), [[expected]])


def test_loaded_system_can_be_saved_as_a_model(tmp_path):
    model, X = load_text(tmp_path, REFERENCE_TEXT), np.array(load_reference("sugeno")["inputs"])
    model.save(tmp_path / "petals.discerna")
    assert (
        predict_outputs(discerna.load(tmp_path / "petals.discerna"), X) == predict_outputs(model, X)
    ).all()


def test_truncated_file_is_rejected(tmp_path):
    for length in range(0, len(REFERENCE_TEXT.rstrip()), 3):
        with pytest.raises(DiscernaError, match=r"system\.fis"):
            load_text(tmp_path, REFERENCE_TEXT[:length])


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("'sugeno'", "'mamdani'", "line 3: Type is 'mamdani'"),
        ("NumInputs=2", "NumInputs=999999999", r"no \[Input3\]"),
        ("NumInputs=2", "NumInputs=two", "line 5: NumInputs must be an integer"),
        ("'wtaver'", "'centroid'", "wtaver and wtsum only"),
        ("'trimf'", "'mymf'", "line 19: the type 'mymf' is unknown"),
        ("[1.1 6]", "[1,1 6]", "line 20: gaussmf takes 2 parameters, got 3"),
        ("[1.1 6]", "[0 6]", "width of 0"),
        ("[1.1 6]", "[NaN 6]", "not finite"),
        ("[1.1 6]", "[pi 6]", "not a list of numbers"),
        ("[2 4.25 5.5]", "[5 4.25 5.5]", "ascending order"),
        ("'gaussmf',[1.1 6]", "'smf',[6 1]", "ascending order"),
        ("'gaussmf',[1.1 6]", "'pimf',[1 2 6 5]", "ascending order"),
        ("2 1, 2", "2 3, 2", "does not have"),
        ("2 1, 2", "2, 2", "a rule must be 2 input terms"),
        ("2 1, 2", "2.2 1, 2", "hedge"),
        ("(0.5)", "(-1)", "weight"),
        ("[Input2]", "[Input1]", "is duplicated"),
    ],
)
def test_syntax_errors_name_their_cause(tmp_path, original, replacement, message):
    with pytest.raises(DiscernaError, match=message):
        load_text(tmp_path, REFERENCE_TEXT.replace(original, replacement))


def test_the_command_evaluates_a_system(tmp_path):
    (tmp_path / "rows.dat").write_text("1.4\t0.2\t1\n4.7\t1.4\t2\n")
    command = [sys.executable, "-m", "discerna", "predict", REFERENCE / "sugeno.fis", tmp_path / "rows.dat"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert process.stdout.split() == ["id,prediction", "1,0.99951969", "2,2.5857742"]
