"""Sliders that show a run with one option changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui
from nicegui.events import GenericEventArguments

from discerna.commands.recipe import Recipe
from discerna.core.dataset import DatasetInfo
from discerna.workbench.runs import show_variant
from discerna.workbench.sliders import Slider, list_sliders
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import draw_box, set_accessible_name


def draw_sliders(tab: Tab, recipe: Recipe, data: DatasetInfo) -> None:
    """Draw the sliders of a run. A move shows another run, and leaves this one as it is."""

    def show_position(slider: Slider, index: int) -> None:
        show_variant(tab, slider.move_recipe(recipe, index))

    for slider in list_sliders(recipe, data):
        draw_slider(tab, slider, partial(show_position, slider))


def draw_slider(tab: Tab, slider: Slider, on_change: Callable[[int], Any]) -> None:
    """Draw a slider. `on_change` receives the index of a position. If it raises, the slider moves back."""
    with draw_box("slider"):
        caption = ui.label()
        control = ui.slider(min=0, max=len(slider.values) - 1, value=slider.index).props("markers dense snap")
        caption.bind_text_from(control, "value", lambda index: f"{slider.label}: {slider.captions[index]}")

    def on_move(event: GenericEventArguments) -> None:
        with tab.report_errors():
            on_change(event.args)
        if tab.message:
            control.value = slider.index

    set_accessible_name(control, slider.label).on("change", on_move)
