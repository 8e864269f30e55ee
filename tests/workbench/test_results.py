"""The sliders, comparison, colouring and files of runs, without a browser."""

import json
import shlex
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE

import discerna
from discerna.cli import main
from discerna.commands.recipe import Recipe
from discerna.commands.registry import COMMANDS
from discerna.workbench import exports
from discerna.workbench.coloring import color_samples, has_sample_traces, list_color_names, load_coloring
from discerna.workbench.comparison import compare_metrics, compare_recipes, pair_figures
from discerna.workbench.runs import Run, list_bias_warnings, run_without_selected, show_variant
from discerna.workbench.sliders import list_sliders

FAST_FIT = {"method": "lda", "preprocess": "none", "folds": "3"}


def finish_run(tab, recipe):
    show_variant(tab, recipe)
    tab.queue.wait()
    record = tab.project.runs[tab.view.run_number]
    assert record.status == "finished", record.error
    return Run.load(tab.project, record.number)


def find_slider(recipe, data, label):
    return next(slider for slider in list_sliders(recipe, data) if slider.label == label)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        *((name, {}) for name, command in COMMANDS.items() if not command.takes_model),
        *(("discriminant", {"select": text}) for text in ("auto", " AUTO", "2", "30")),
        *(("fit", {"method": "knn", "set": [f"n_neighbors={text}"]}) for text in ("3", "50", "many")),
        ("compare", {"spaces": ["pca"], "components": 25, "alpha": 0.03}),
    ],
)
def test_every_position_of_every_slider_is_a_recipe_that_shows_that_position(command, options):
    data = discerna.read("example:iris")
    recipe = Recipe(command=command, data="example:iris", test="example:iris", options=options)
    for slider in list_sliders(recipe, data):
        assert len(set(slider.captions)) == len(slider.values) > 1
        for index, caption in enumerate(slider.captions):
            moved = Recipe.from_toml(slider.move_recipe(recipe, index).to_toml(), REFERENCE)
            moved_slider = find_slider(moved, data, slider.label)
            assert moved_slider.captions[moved_slider.index] == caption


def test_a_slider_leaves_the_stored_run_unchanged_and_returns_to_it(tab):
    recipe = Recipe(command="discriminant", data="example:iris", options={"folds": "3"})
    first = finish_run(tab, recipe)
    stored_files = {path: path.read_bytes() for path in tab.project.get_run_directory(1).iterdir()}
    slider = find_slider(recipe, first.result.data, "Variables kept")
    assert slider.captions == ("automatic", "1", "2", "3", "4", "all") and slider.index == 5

    second = finish_run(tab, slider.move_recipe(recipe, 2))
    assert len(second.result.model.schema.features) == 2
    slider = find_slider(second.result.recipe, second.result.data, "Variables kept")
    show_variant(tab, slider.move_recipe(second.result.recipe, 5))
    assert tab.view.run_number == 1 and list(tab.project.runs) == [1, 2]
    assert {path: path.read_bytes() for path in stored_files} == stored_files

    runs = {"first": first, "second": second}
    differences = compare_recipes({key: run.result.recipe for key, run in runs.items()})
    assert differences.values.tolist() == [["Variables kept", "not set", "2"]]
    assert compare_metrics(runs)["first"][0] == first.result.list_metrics()[0].format_value()
    titles = [
        [figure and figure["layout"]["title"]["text"] for figure in pair]
        for pair in pair_figures(first, second)
    ]
    assert titles[0][0] == titles[0][1] and all(
        left == right or None in (left, right) for left, right in titles
    )
    assert {right for _, right in titles} >= set(second.result.figures())


def test_a_comparison_tells_files_of_one_name_apart():
    first = Recipe(command="pca", data="/files/1/a.csv", options={"alpha": 0.05})
    second = Recipe(command="factor", data="/files/2/a.csv", seed=3)
    assert compare_recipes({"A": first, "B": second}).values.tolist() == [
        ["Analysis", "Principal components", "Factor analysis"],
        ["Data", "a.csv", "a.csv (with other contents)"],
        ["Alpha", "0.05", "does not apply"],
        ["Seed", "0", "3"],
    ]
    assert compare_recipes({"A": first, "B": first}).empty


def test_samples_are_colored_by_any_other_column(tab, tmp_path):
    table = pd.read_csv(REFERENCE / "iris.csv")
    sites = np.array(["<b>north", "south", None])[np.arange(150) % 3]
    # A result keeps only its first metadata columns.
    metadata = pd.DataFrame({f"m{number}": np.arange(150) * (number + 1.0) for number in range(14)})
    table.join(metadata).assign(site=sites).to_csv(tmp_path / "iris.csv", index=False)
    read = {"drop": [*metadata, "site"], "label": table.columns[-1], "exclude_rows": "1"}
    source = tab.project.uploads.store_paths([tmp_path / "iris.csv"])
    run = finish_run(tab, Recipe(command="pca", data=source, read=read, options={"components": 2}))
    assert {"m0", "site"} <= set(list_color_names(run.result.data)) and "site" not in run.result.data.metadata
    items = [item for section in run.sections for item in section.items]
    figure = next(item for item in items if isinstance(item, dict) and has_sample_traces(item))

    for name, expected in [("site", np.tile([0, 1, np.nan], 50)), ("m0", np.arange(150))]:
        colored = color_samples(figure, load_coloring(run, name))
        traces = [trace for trace in colored["data"] if trace.get("meta") == "samples"]
        assert len(colored["data"]) == len(figure["data"]) and len(traces) == 3
        for trace in traces:
            np.testing.assert_array_equal(trace["marker"]["color"], expected[trace["customdata"] - 1])
    color_bar = color_samples(figure, load_coloring(run, "site"))["layout"]["coloraxis2"]["colorbar"]
    assert color_bar["ticktext"] == ["&lt;b&gt;north", "south"] and "coloraxis2" not in figure["layout"]


def test_the_downloads_repeat_a_run_without_its_selected_samples(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wine's list.csv").write_bytes((REFERENCE / "wine.csv").read_bytes())
    source = tab.project.uploads.store_paths([tmp_path / "wine's list.csv"])
    recipe = Recipe(command="fit", data=source, read={"edit": "2:alcohol=11.5"}, options=FAST_FIT, seed=7)
    tab.edit_recipe(recipe)
    finish_run(tab, recipe)
    tab.update_view(selected_rows=(3, 4))
    run_without_selected(tab, recipe)
    tab.queue.wait()
    assert tab.draft.data.read.exclude_rows == ("3-4",) and tab.project.runs[1].recipe == recipe
    assert "left out after you had seen" in list_bias_warnings(tab.project, tab.project.runs[2])[0]

    run = Run.load(tab.project, 2)
    tab.project.update_run(2, title="- Lot 7 <b>")
    recipe = exports.get_titled_recipe(tab.project, run)
    assert (
        main(
            [*shlex.split(exports.format_command_line(recipe, "macOS and Linux"))[1:], "--out", "by-command"]
        )
        == 0
    )
    script = {}
    exec(exports.format_script(recipe), script)
    assert script["result"].recipe == exports.make_portable_recipe(recipe)
    zipfile.ZipFile(exports.write_zip(tab.project, run)).extractall("unzipped")
    assert replace(Recipe.load("unzipped/recipe.toml"), data=source) == recipe
    assert (tmp_path / "unzipped/wine's list.csv").is_file() and run.result.recipe.title == ""
    assert "- Lot 7 &lt;b&gt;" in (tmp_path / "unzipped/results/report.html").read_text(encoding="utf-8")
    expected, actual = (
        json.loads((tmp_path / name / "results.json").read_bytes())
        for name in ("unzipped/results", "by-command")
    )
    assert expected["data"]["samples"] == 176 and actual["estimate"] == expected["estimate"]
