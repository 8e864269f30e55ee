"""A finished run as the page shows it, and the actions of the Results step."""

from dataclasses import dataclass, replace
from typing import Any, Self

from discerna.commands.recipe import Recipe
from discerna.commands.result import Result
from discerna.core.options import serialize_options
from discerna.io.options import ReadOptions
from discerna.reporting.sections import Section
from discerna.workbench.drafts import COMMON_OPTION_NAMES
from discerna.workbench.labels import format_label
from discerna.workbench.project import Project, RunRecord
from discerna.workbench.questions import get_view
from discerna.workbench.tab import Tab
from discerna.workbench.table import get_excluded_rows, set_excluded_rows

# Beyond this number of different settings on the same data, the page warns of selection bias.
_MAX_ATTEMPTS_WITHOUT_WARNING = 2


@dataclass(frozen=True, eq=False)
class Run:
    """A stored result with its rendered sections. Tabs share it, so it must not be modified."""

    number: int
    result: Result
    sections: list[Section]

    @classmethod
    def load(cls, project: Project, number: int) -> Self:
        """Load and render a finished run."""
        result = project.load_result(number)
        return cls(number, result, result.to_document(format_label).sections)


def get_changed_options(recipe: Recipe) -> dict[str, Any]:
    """Return the options that differ from their defaults, by keyword, without the title and the comment."""
    common = {name: value for name in COMMON_OPTION_NAMES if (value := getattr(recipe, name))}
    return serialize_options(recipe.read) | serialize_options(recipe.options) | common


def list_bias_warnings(project: Project, record: RunRecord) -> list[str]:
    """Return warnings about the user's choices between runs, which bias the accuracy estimate."""
    recipe = record.recipe
    if not get_view(recipe.command).estimates_accuracy:
        return []
    earlier_recipes = [
        other.recipe
        for other in (project.runs | project.deleted_runs).values()
        if other.number < record.number and other.status == "finished" and other.recipe.data == recipe.data
    ]
    bias_warnings = []
    if any(get_excluded_rows(recipe.read) - get_excluded_rows(other.read) for other in earlier_recipes):
        bias_warnings.append(
            "Samples were left out after you had seen results. Unless they were faulty for a reason that "
            "you know, these figures are too optimistic for new samples."
        )
    attempt_count = len(
        {_get_tuning_key(other) for other in [*earlier_recipes, recipe] if other.command == recipe.command}
    )
    if attempt_count > _MAX_ATTEMPTS_WITHOUT_WARNING:
        bias_warnings.append(
            f"This is try {attempt_count} on the same samples. The best of several tries is "
            "optimistically biased, so check it on samples that took no part."
        )
    return bias_warnings


def change_options(recipe: Recipe, **options: Any) -> Recipe:
    """Return `recipe` with `options` set. None restores the default."""
    merged = serialize_options(recipe.options) | options
    return replace(recipe, options={name: value for name, value in merged.items() if value is not None})


def show_variant(tab: Tab, recipe: Recipe) -> None:
    """Show the finished or active run of `recipe`, and submit one if there is none."""
    recipe = replace(recipe, title="", comment="", sha256="")
    for record in reversed(tab.project.runs.values()):
        is_usable = record.is_active or record.status == "finished"
        if is_usable and replace(record.recipe, title="", comment="", sha256="") == recipe:
            tab.show_run(record.number)
            return
    tab.submit(recipe)


def run_without_selected(tab: Tab, recipe: Recipe) -> None:
    """Run `recipe` without the selected samples, and exclude them from the open table too."""
    selected_rows = set(tab.view.selected_rows)

    def exclude_selected(options: ReadOptions) -> ReadOptions:
        return set_excluded_rows(options, get_excluded_rows(options) | selected_rows)

    show_variant(tab, replace(recipe, read=exclude_selected(recipe.read)))
    # With other reading options, such as another sheet, the row numbers may mean other samples.
    if (data := tab.draft.data) is not None and (data.source, data.read) == (recipe.data, recipe.read):
        tab.update_data("leave out the selected rows", read=exclude_selected(data.read))


def _get_tuning_key(recipe: Recipe) -> str:
    """Return a key of the settings that affect the accuracy estimate."""
    return repr((recipe.seed, sorted((serialize_options(recipe.options) | {"alpha": None}).items())))
