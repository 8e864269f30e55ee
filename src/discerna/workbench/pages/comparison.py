"""Two runs side by side."""

from discerna.workbench.comparison import compare_metrics, compare_recipes, pair_figures
from discerna.workbench.descriptions import describe_recipe
from discerna.workbench.pages.sections import draw_answer
from discerna.workbench.runs import Run, list_bias_warnings
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import draw_box, draw_notices, draw_text
from discerna.workbench.widgets.items import draw_items


def draw_compared_answers(tab: Tab, first: Run, second: Run) -> None:
    """Draw the headlines of two runs, their differing settings and their metrics."""
    runs = {f"Run {run.number}": run for run in (first, second)}
    records = {key: tab.project.get_record(run.number) for key, run in runs.items()}
    with draw_box("pair"):
        for key, record in records.items():
            with draw_box("stack"):
                draw_text(f"{key}: {record.title}" if record.title else record.name, tag="h2")
                draw_text(describe_recipe(record.recipe), "hint")
                draw_answer(tab, runs[key].result.summary[:1])
                draw_notices(tab, list_bias_warnings(tab.project, record))
    draw_text("What differs", "section", "h2")
    differences = compare_recipes({key: record.recipe for key, record in records.items()})
    draw_items([differences if len(differences) else "Both runs have the same data and settings."])
    if len(metrics := compare_metrics(runs)):
        draw_text("Performance", "section", "h2")
        caveat = "A difference that is small beside these intervals may be chance."
        if first.result.recipe.data != second.result.recipe.data or len(first.result.data) != len(
            second.result.data
        ):
            caveat = "The runs have different samples, so a difference need not be due to their settings."
        draw_items([metrics, caveat])


def draw_compared_figures(first: Run, second: Run) -> None:
    """Draw the figures of two runs in two columns, with those of one title in one row."""
    draw_text("Figures", "section", "h2")
    for figures in pair_figures(first, second):
        with draw_box("pair"):
            for run, figure in zip((first, second), figures):
                with draw_box("stack" if figure else "stack absent"):
                    draw_text(f"Run {run.number}{'' if figure else ' has no such figure'}", "hint")
                    draw_items([figure] if figure else [])
