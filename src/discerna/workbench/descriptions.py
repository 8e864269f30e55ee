"""The one-line description of a recipe, which distinguishes a run from the others."""

from pathlib import Path

from discerna.commands.recipe import Recipe
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_count
from discerna.workbench.drafts import Draft
from discerna.workbench.labels import get_label
from discerna.workbench.runs import get_changed_options
from discerna.workbench.sources import format_source
from discerna.workbench.table import get_excluded_rows


def describe_recipe(recipe: Recipe) -> str:
    """Return the name of the data and every option that differs from its default."""
    recipe = recipe.map_paths(lambda path: Path(path).name)
    phrases = [format_source(recipe.sources)]
    for name, value in get_changed_options(recipe).items():
        if name == "exclude_rows":
            phrases.append(f"{format_count(len(get_excluded_rows(recipe.read)), 'row')} left out")
        elif name == "edit":
            phrases.append(f"{format_count(len(value), 'cell')} corrected")
        elif name not in ("title", "comment"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            label = get_label(name)
            phrases.append(f"{label[0].lower()}{label[1:]}: {text}")
    return " · ".join(phrases)


def describe_draft(draft: Draft) -> str:
    """Return the recipe and the model of a draft, as far as it has them."""
    phrases = []
    if draft.data is not None:
        try:
            phrases.append(describe_recipe(draft.data.build_recipe()))
        except DiscernaError:
            phrases.append(format_source(draft.data.source))
    if draft.apply is not None:
        phrases.append(f"new samples for {draft.apply.name}")
    return " · ".join(phrases)
