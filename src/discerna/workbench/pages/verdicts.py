"""The verdicts of the Apply step, with the settings that they rest on."""

from functools import partial
from pathlib import Path

import pandas as pd
from nicegui import ui

from discerna.commands.predict.api import MAX_RECORD_SAMPLES
from discerna.commands.predict.descriptions import get_status_names, name_statuses
from discerna.commands.predict.options import VerdictOptions
from discerna.commands.predict.record import VERDICTS_TITLE, PredictionRecord, order_columns
from discerna.commands.predict.run import get_alpha
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_list
from discerna.models.base import Model
from discerna.models.classifier import ClassifierModel
from discerna.models.priors import format_priors
from discerna.workbench import apply_actions
from discerna.workbench.exports import make_download_path
from discerna.workbench.labels import format_label
from discerna.workbench.pages.downloads import draw_download
from discerna.workbench.pages.sections import draw_answer, draw_section
from discerna.workbench.pages.sliders import draw_slider
from discerna.workbench.prediction import Prediction, stream_verdict_file
from discerna.workbench.sliders import make_alpha_slider
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import draw_box, draw_button, draw_notices, draw_text
from discerna.workbench.widgets.forms import draw_text_field
from discerna.workbench.widgets.grid import draw_table_grid
from discerna.workbench.widgets.reactive import draw_reactive, draw_reactive_value

_MAX_UNFILTERED_ROWS = 10
_FILES = {"Record": "record.html", "Workbook": "verdicts.xlsx", "CSV": "verdicts.csv"}


def poll_prediction(tab: Tab) -> Prediction | None:
    """Return the verdicts on the current draft, or None while they are computed. They are never outdated."""
    return tab.poll(Prediction.compute, apply_actions.get_draft(tab).strip_forms())


def draw_settings(tab: Tab, model: Model) -> None:
    """Draw the controls of alpha and the priors, for a model that has them."""
    with draw_box("stack sliders"):
        if (model_alpha := get_alpha(model)) is not None:
            draw_reactive_value(
                lambda: apply_actions.get_draft(tab).alpha or model_alpha, partial(_draw_alpha, tab)
            )
        if isinstance(model, ClassifierModel):
            _draw_priors(tab, format_priors(model.effective_priors, model.classes))


def draw_summary(tab: Tab) -> None:
    """Draw the counts of the verdicts, with the inputs and the settings that they are of."""

    def draw_state() -> None:
        if (prediction := poll_prediction(tab)) is None:
            draw_text("Judging the samples…", "panel hint").props("role=status")
            return
        for index, name in enumerate(prediction.outcomes):
            if name in prediction.errors:
                _draw_refusal(tab, prediction, index, name)
        if (record := prediction.record) is not None:
            settings = [
                f"{name}: {value}." for name in ("Alpha", "Priors") if (value := record.provenance.get(name))
            ]
            draw_answer(
                tab, [*record.summary, " ".join([f"From {format_list(prediction.records)}.", *settings])]
            )
            draw_notices(tab, record.notices)
        elif not prediction.errors:
            draw_text(
                "The verdicts will appear here. Columns are matched by name, so their order is free.",
                "panel hint",
            )

    draw_reactive(partial(poll_prediction, tab), draw_state)


def draw_verdicts(tab: Tab) -> None:
    """Draw the table of verdicts, the downloads and the rest of the record."""
    draw_reactive_value(partial(poll_valid_prediction, tab), partial(_draw_record, tab))


def poll_valid_prediction(tab: Tab) -> Prediction | None:
    """Return what `poll_prediction` does, or None if the settings are refused. The summary shows why."""
    try:
        return poll_prediction(tab)
    except DiscernaError:
        return None


def _draw_refusal(tab: Tab, prediction: Prediction, index: int, name: str) -> None:
    draft, outcome = prediction.draft, prediction.outcomes[name]

    def stream_verdicts() -> Path:
        return stream_verdict_file(draft, draft.files[index], make_download_path(tab.project, "verdicts.csv"))

    with draw_box("message").props("role=alert"):
        if outcome.is_too_long:
            draw_text(f"{name} has over {MAX_RECORD_SAMPLES:,} samples, so its verdicts are only a download.")
            draw_download(tab, "All verdicts (CSV)", stream_verdicts)
        else:
            file_name = Path(draft.files[index].source).name if index < len(draft.files) else name
            reason = tab.format_message(outcome.error).removeprefix(f"{file_name}: ")
            draw_text(f"No verdicts on {name}. {reason}")
            if index < len(draft.files):
                draw_button("Correct it", partial(tab.update_view, corrected_file_index=index))


def _draw_alpha(tab: Tab, alpha: float) -> None:
    slider = make_alpha_slider(alpha)
    draw_slider(tab, slider, lambda index: tab.update_apply("change alpha", alpha=slider.values[index]))


def _draw_priors(tab: Tab, model_priors: str) -> None:
    field = draw_text_field(
        "Priors", apply_actions.get_draft(tab).priors or "", lambda text: None, model_priors
    )
    for event in ("blur", "keydown.enter"):
        field.on(
            event, lambda: tab.update_apply("change the priors", priors=field.value.strip() or None), args=[]
        )
    draw_text(VerdictOptions.__dataclass_fields__["priors"].metadata["help"], "hint")


def _draw_record(tab: Tab, prediction: Prediction) -> None:
    if (record := prediction.record) is None:
        return

    def save_record(name: str) -> Path:
        return record.save(make_download_path(tab.project, name), format_option=format_label)

    with draw_box("line justified"):
        with draw_box("line"):
            draw_text("Download", tag="strong")
            for title, name in _FILES.items():
                draw_download(tab, title, save_record, name)
        if apply_actions.find_training_run(tab, prediction.draft) is not None:
            on_click = partial(tab.run_task, "Collecting the samples", apply_actions.show_in_all_figures, tab)
            draw_button("Show them in all figures", on_click).tooltip(
                "Repeats the model's run with these test samples, this alpha and these priors"
            )
    _draw_table(record)
    sections = [section for section in prediction.sections if section.title != VERDICTS_TITLE]
    # The explanation of the columns, which is collapsed, follows the table. The provenance comes last.
    provenance, *others, columns = sections
    for section in (columns, *others, provenance):
        draw_section(tab, section)


def _draw_table(record: PredictionRecord) -> None:
    verdicts = order_columns(record.verdicts)
    flagged_mask = verdicts["status"] != "ok"
    table, ok_name = name_statuses(record.model, verdicts), get_status_names(record.model)["ok"]
    rule = f"(row) => row.data && row.data[{list(table).index('status')}] !== '{ok_name}'"

    def draw_rows(rows: pd.DataFrame) -> None:
        draw_table_grid(rows, rowClassRules={":rejected": rule}).classes("verdicts")

    if len(table) > _MAX_UNFILTERED_ROWS and 0 < flagged_mask.sum() < len(table):
        checkbox = ui.checkbox(f"Show only the samples that are not {ok_name}").props("dense")
        draw_reactive(
            lambda: checkbox.value, lambda: draw_rows(table[flagged_mask] if checkbox.value else table)
        )
    else:
        draw_rows(table)
