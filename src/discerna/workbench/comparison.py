"""Two runs side by side: their differing settings, their metrics and their figures."""

from collections import Counter
from pathlib import Path

import pandas as pd

from discerna.commands.recipe import Recipe
from discerna.core.formatting import truncate_text
from discerna.core.options import get_paths
from discerna.figures.base import Figure
from discerna.models.training_record import SCHEME_TITLES
from discerna.workbench.labels import get_label
from discerna.workbench.questions import get_view
from discerna.workbench.runs import Run, get_changed_options
from discerna.workbench.sources import format_source

_MAX_VALUE_LENGTH = 300


def compare_recipes(recipes: dict[str, Recipe]) -> pd.DataFrame:
    """Return the settings in which `recipes` differ, with a column for each key."""
    rows = [["Analysis", *(get_view(recipe.command).title for recipe in recipes.values())]]
    names = dict.fromkeys(name for recipe in recipes.values() for name in get_changed_options(recipe))
    for name in ("data", *names):
        rows.append([get_label(name), *(_format_setting(recipe, name) for recipe in recipes.values())])
    # Paths are compared before they are shortened, since different files may have one name.
    table = pd.DataFrame([row for row in rows if len(set(row[1:])) > 1], columns=["Setting", *recipes])
    for column, recipe in recipes.items():
        paths = (get_paths(recipe) | get_paths(recipe.read) | get_paths(recipe.options)).values()
        names_by_text = {path: Path(path).name for path in paths}
        names_by_text[_format_setting(recipe, "data")] = format_source(recipe.sources)
        texts = (names_by_text.get(text, text) for text in table[column])
        table[column] = [truncate_text(text, _MAX_VALUE_LENGTH) for text in texts]
    first, *_, last = recipes
    table[last] = [
        f"{text} (with other contents)" if text == other_text else text
        for text, other_text in zip(table[last], table[first])
    ]
    return table


def compare_metrics(runs: dict[str, Run]) -> pd.DataFrame:
    """Return the held-out metrics with their intervals, with a column for each key."""
    columns = {
        key: {
            f"{SCHEME_TITLES[metric.scheme]}: {metric.name}": metric.format_value()
            for metric in run.result.list_metrics()
        }
        for key, run in runs.items()
    }
    return pd.DataFrame(columns).reset_index(names="Metric")


def pair_figures(first: Run, second: Run) -> list[tuple[Figure | None, Figure | None]]:
    """Return the figures of two runs matched by title, and then those that only one of them has."""
    left, right = _index_figures(first), _index_figures(second)
    keys = sorted(left | right, key=lambda key: not (key in left and key in right))
    return [(left.get(key), right.get(key)) for key in keys]


def _index_figures(run: Run) -> dict[tuple[str, int], Figure]:
    """Return the figures by title and occurrence."""
    figures, counts = {}, Counter[str]()
    for item in (item for section in run.sections for item in section.items if isinstance(item, dict)):
        counts[title := item["layout"]["title"]["text"]] += 1
        figures[title, counts[title]] = item
    return figures


def _format_setting(recipe: Recipe, name: str) -> str:
    for options in (recipe, recipe.read, recipe.options):
        if hasattr(options, name):
            value = getattr(options, name)
            if value is None or value == ():
                return "not set"
            if isinstance(value, bool):
                return "yes" if value else "no"
            return "; ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return "does not apply"
