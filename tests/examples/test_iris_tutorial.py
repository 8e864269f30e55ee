import runpy

import numpy as np
from support import ROOT, load_reference


def test_the_example_gives_the_published_results(capsys):
    namespace = runpy.run_path(str(ROOT / "examples" / "iris_tutorial.py"))
    published = {
        name: part["computed"]
        for name, part in load_reference("published_tutorial").items()
        if isinstance(part, dict)
    }

    def count_errors(case):
        return tuple(np.sum(case[part]) - np.trace(case[part]) for part in ("train", "test"))

    assert namespace["errors"]["LDA"] == count_errors(published["lda"])
    assert namespace["errors"]["LDA on two components"] == count_errors(published["pca_lda"])
    assert namespace["errors"]["QDA"] == count_errors(published["qda"]["correct"])
    assert namespace["errors"]["PLS-DA"] == count_errors(published["plsda"]["4"])
    assert namespace["errors"]["PLS-DA, then LDA"][0] <= 3 and namespace["errors"]["PLS-DA, then LDA"][1] == 0
    assert namespace["errors"]["PLS-DA, PCA, then LDA"] == count_errors(published["plsda_pca_lda"]["4"])
    assert namespace["errors"]["7 nearest neighbours"][1] == published["knn"]["test_errors"]
    by_model = [model["test_accepted_by_true_class"] for model in published["simca"]["rounded"]]
    assert namespace["accepted"].T.tolist() == by_model
    output = capsys.readouterr().out
    assert all(figure in output for figure in ("97.8%", "97.3%", "52.830", "52.797"))
