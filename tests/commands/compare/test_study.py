import numpy as np
import pytest
from support import load_table

import discerna
from discerna.commands.compare.stage_report import build_stage_sections
from discerna.commands.compare.study import separate_pair_search
from discerna.model_selection.search.settings import SearchSettings


def test_perceptron_is_studied_on_its_pair_and_each_stage_has_figures():
    X, y, train_mask = load_table("wine")
    result = discerna.compare(
        X,
        y,
        methods="lda,perceptron",
        spaces="raw,pca,factor",
        components=2,
        preprocess="autoscale",
        set="pair=2,3",
        split="33,39,26",
        folds=2,
        repeats=1,
    )
    assert {candidate["method"] for candidate in result.candidates} == {"lda"}
    records = result.study_records
    assert [record.method_title for record in records] == ["LDA", "Perceptron (2, 3)"] * 3
    assert records[0].training_confusion.sum(axis=1).tolist() == [33, 39, 26]
    assert records[1].training_confusion.sum(axis=1).tolist() == [0, 39, 26]
    assert records[1].validation_confusion.sum(axis=1).tolist() == [0, 32, 22]
    loadings = np.linalg.eigh(np.corrcoef(X[train_mask].T)).eigenvectors[:, :-3:-1]
    assert np.abs(records[2].biplot.loadings) == pytest.approx(np.abs(loadings))
    for section, has_biplot in zip(build_stage_sections(records), (False, True, True), strict=True):
        titles = {item["layout"]["title"]["text"] for item in section.items if isinstance(item, dict)}
        assert ("Biplot" in titles) == has_biplot
        assert len(titles) >= 4  # scores, regions, a learning curve and separating surfaces


def test_fixed_parameters_go_to_the_search_whose_methods_have_them():
    parameters = {"pair": ["a", "b"], "max_passes": 5, "scale": False, "n_neurons": 3}
    settings, pair = separate_pair_search(
        SearchSettings(methods=["Perceptron", "kohonen"], spaces=["raw"], fixed_parameters=parameters)
    )
    assert (settings.methods, settings.fixed_parameters) == (["kohonen"], {"scale": False, "n_neurons": 3})
    assert (pair.classes, pair.settings.fixed_parameters) == (("a", "b"), {"max_passes": 5, "scale": False})


@pytest.mark.parametrize(
    ("methods", "spaces", "pair", "message"),
    [
        (["perceptron"], ["raw"], ["a", "b"], "classes="),
        (["perceptron", "lda"], [], ["a", "b"], "requires spaces="),
        (["all"], ["raw"], ["a", "b"], "the perceptron among"),
        (["perceptron", "lda"], ["raw"], "a", "two different classes"),
    ],
)
def test_invalid_pair_is_refused(methods, spaces, pair, message):
    with pytest.raises(discerna.DiscernaError, match=message):
        separate_pair_search(SearchSettings(methods=methods, spaces=spaces, fixed_parameters={"pair": pair}))


def test_a_heywood_notice_names_the_variable():
    result = discerna.compare(
        "example:iris", methods="lda", spaces="factor", components=1, preprocess="none", folds=2, repeats=1
    )
    assert any("Heywood" in notice and "petal" in notice.lower() for notice in result.notices)
