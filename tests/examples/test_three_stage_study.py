import runpy

from support import ROOT, assert_close, load_reference


def test_the_example_gives_the_published_results(capsys):
    namespace = runpy.run_path(str(ROOT / "examples" / "three_stage_study.py"))
    published = load_reference("published_factor_anfis")["anfis"]["printed"]
    assert_close(namespace["published"], [published["train_percent"], published["test_percent"]], 1e-5)
    assert "training 94.67%, test 93.33%" in capsys.readouterr().out
    percent = namespace["percent"]
    assert len(percent) == len(namespace["study"].tables["Study"]) == 9
    assert min(percent["4 variables", "ANFIS"][1], percent["1 factor", "ANFIS"][1]) > 90
    assert min(test_percent for _, test_percent in percent.values()) > 70
