from diagnostics_support import fit_best_pipeline, load_iris_with_markup

from discerna import Perceptron
from discerna.commands.common.diagnostics.perceptron import diagnose_perceptron
from discerna.commands.common.diagnostics.perceptron_report import PerceptronReport


def test_summary_names_the_hyperplanes_that_did_not_converge():
    report = PerceptronReport(diagnose_perceptron(fit_best_pipeline(Perceptron(), load_iris_with_markup())))
    expected = "did not converge in 1,000 passes (b against the rest; c against the rest)"
    assert expected in report.build_summary()[0]
    assert report.build_tables()["Perceptron convergence"]["Converged"].tolist() == [True, False, False]
