import re
import runpy

from support import ROOT, load_reference


def run_example(name, capsys):
    runpy.run_path(str(ROOT / "examples" / name))
    return capsys.readouterr().out


def test_the_wine_laboratory_gives_the_reference_counts_and_costs_pay(capsys):
    output, reference = run_example("wine_bayes.py", capsys), load_reference("wine_lab")
    raw = ("bayes_quadratic", "bayes_linear", "nearest_neighbour", "nearest_prototype")
    scaled = (*raw[:2], "nearest_neighbour_autoscaled", "nearest_prototype_autoscaled")
    expected = [(str(reference[a]["correct"]), str(reference[b]["correct"])) for a, b in zip(raw, scaled)]
    assert re.findall(r"(\d+) of 80 right, and (\d+)", output) == expected
    minimum_error, minimum_risk = (
        tuple(map(int, match)) for match in re.findall(r"(\d+) in the third class; cost (\d+)", output)
    )
    assert minimum_risk[0] < minimum_error[0] and minimum_risk[1] < minimum_error[1]
    assert "alcohol*colour" in output


def test_the_dat_example_prints_the_reference_statistics(capsys):
    output, wine = run_example("discriminant_dat.py", capsys), load_reference("canonical")["wine"]
    for value in (*wine["eigenvalues"], *wine["bartlett_chi2"], *wine["anova_f"], wine["rao_v"]):
        assert f"{value:.4g}" in output
    assert "Redundant: magnesium" in output
    assert "The saved model needs only" in output
