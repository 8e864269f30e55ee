"""Spectra as they were read, beside a live preview of their preprocessing."""

from functools import partial

import numpy as np
from nicegui import ui

from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.pipeline import fit_steps, get_output_axis
from discerna.figures.base import PREPROCESSED_SIGNAL_TITLE, Figure, plot_spectra, subsample_by_class
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.preprocessing import FillGaps
from discerna.preprocessing.registry import describe_steps, format_step_syntax, parse_steps
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import FIELD_PROPS, draw_box, draw_button, draw_text, set_pressed
from discerna.workbench.widgets.items import draw_items
from discerna.workbench.widgets.reactive import draw_reactive

_MAX_PREVIEW_SPECTRA = 40
_FIGURE_HEIGHT = 300
_STEP_LABELS = {
    "snv": "SNV",
    "msc": "MSC",
    "normalise": "Normalise",
    "baseline": "Baseline",
    "detrend": "Detrend",
    "smooth": "Smooth",
    "d1": "1st derivative",
    "d2": "2nd derivative",
    "centre": "Centre",
}


def draw_spectra(tab: Tab) -> None:
    """Draw the spectra and their preprocessing preview, if the table holds spectra."""

    def draw_contents() -> None:
        data = tab.table and tab.table.data
        if data and is_spectral_data(data.X):
            indices, note = subsample_by_class(data.codes, _MAX_PREVIEW_SPECTRA)
            _draw_controls(tab, data)
            draw_reactive(
                lambda: tab.data.preview_steps, partial(_draw_preview, tab, data.take(indices), note)
            )

    draw_reactive(lambda: tab.table, draw_contents)


def _draw_controls(tab: Tab, data: Dataset) -> None:
    def set_steps(text: str) -> None:
        tab.update_data("change the preview", merge=True, preview_steps=text)

    def toggle_step(name: str) -> None:
        steps = [step.strip() for step in tab.data.preview_steps.split(",") if step.strip()]
        other_steps = [step for step in steps if step.partition(":")[0] != name]
        field.value = ", ".join(other_steps if other_steps != steps else [*steps, name])

    def draw_buttons() -> None:
        selected_names = {step.strip().partition(":")[0] for step in tab.data.preview_steps.split(",")}
        draw_text("Preview", tag="strong")
        for name, title in _STEP_LABELS.items():
            set_pressed(draw_button(title, partial(toggle_step, name)), name in selected_names)

    def draw_status() -> None:
        steps, fixed_steps = tab.data.preview_steps.strip(), tab.data.preprocess
        if steps and fixed_steps != (steps,):
            draw_text("Only a preview: no analysis uses it.", "caution")
            draw_button("Use in the analyses", partial(fix_steps, steps))
        elif not steps and len(fixed_steps) == 1:
            draw_button("Preview the fixed steps", lambda: field.set_value(fixed_steps[0]))

    def fix_steps(steps: str) -> None:
        with tab.report_errors(), collect_notices():
            parse_steps(steps, data)
            tab.update_data("fix the steps", preprocess=(steps,))

    draw_reactive(lambda: tab.data.preview_steps, draw_buttons, "line steps")
    with draw_box("line"):
        field = ui.input(
            "Steps, in order",
            value=tab.data.preview_steps,
            placeholder="such as keep:1100-2400, snv, d1:15",
            on_change=lambda event: set_steps(event.value),
        )
        field.props(f"{FIELD_PROPS} debounce=400").classes("grow").tooltip(format_step_syntax())
        draw_reactive(lambda: (tab.data.preview_steps, tab.data.preprocess), draw_status, "line")


def _draw_preview(tab: Tab, data: Dataset, note: str) -> None:
    figures = [plot_spectra(f"As read ({note.lower()})" if note else "As read", data.X, data, data.axis)]
    try:
        figures += _plot_preprocessed(data, tab.data.preview_steps)
    except DiscernaError as error:
        draw_text(tab.format_message(error.message), "message").props("role=alert")
    for figure in figures:
        figure["layout"] |= {"height": _FIGURE_HEIGHT, "showlegend": figure is figures[-1]}
    draw_items(figures)


def _plot_preprocessed(data: Dataset, text: str) -> list[Figure]:
    with collect_notices():
        steps = parse_steps(text, data)
        if not steps:
            return []
        X = FillGaps().fit_transform(data.X) if np.isnan(data.X).any() else data.X
        axis = np.arange(1.0, X.shape[1] + 1) if data.axis is None else data.axis
        X = fit_steps(steps, X)
    return [
        plot_spectra(
            f"After {describe_steps(steps)}", X, data, get_output_axis(steps, axis), PREPROCESSED_SIGNAL_TITLE
        )
    ]
