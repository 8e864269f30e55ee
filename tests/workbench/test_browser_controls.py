"""Every control and slider of every command in Chromium, through a reload and a restart of the server.

The commands and their options come from the registry, and the controls from the page.
"""

import dataclasses
import itertools
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
from browser_actions import playwright

from discerna.commands.recipe import Recipe
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.options import serialize_options
from discerna.io.options import FILTER_OPTION_NAMES, ReadOptions
from discerna.workbench import editing
from discerna.workbench.documents import DocumentSet
from discerna.workbench.drafts import COMMON_OPTION_NAMES, ApplyDraft, DataDraft
from discerna.workbench.labels import get_label
from discerna.workbench.questions import find_question, get_view

ANALYSES = [name for name, command in COMMANDS.items() if not command.takes_model]
READ_LABELS = {get_label(field.name) for field in dataclasses.fields(ReadOptions)}
SHARED_LABELS = READ_LABELS | set(map(get_label, ("preprocess", *COMMON_OPTION_NAMES)))
# The entries for controls at which an arbitrary one would be refused, or would add no parameter fields.
ENTRIES = {
    **{get_label(name): name for name in ("label", "response", "group", "batch", "order", "qc", "blank")},
    get_label("preprocess"): "autoscale",
}
# Options that keep a run short, and make each of its sliders effective.
RUN_OPTIONS = {"folds": "2", "repeats": 1, "preprocess": "autoscale", "spaces": "pca", "components": 2}
RUN_OPTIONS_BY_COMMAND = {
    "compare": {"methods": "lda"},
    "fit": {"method": "knn", "set": "n_neighbors=3"},
    "discriminant": {"components": None},
    "biomarkers": {"permutations": 19, "panel_size": 2},
    "authenticate": {"method": "simca", "target": "a"},
    "factor": {"factors": 1},
    "cluster": {"method": "kmeans", "clusters": 2, "starts": 1},
    "regress": {"method": "pls"},
}
POLLING_INTERVAL_MS = 30
DESIGN_PANEL = "Specimens, batches and quality control"
CONTROL_SELECTOR = ".panel :is(.q-field, .q-checkbox, .field .drop)"
READ_CONTROLS_SCRIPT = """(selector) => [...document.querySelectorAll(selector)].map((control) => {
    const getText = (part) => control.querySelector(part)?.textContent;
    const caption = getText(".q-field__label");
    if (control.matches(".q-checkbox")) return [control.textContent, "checkbox", control.ariaChecked];
    if (control.matches(".q-select")) return [caption, "select", getText(".q-field__native")];
    if (control.matches(".q-field")) return [caption, "text", control.querySelector("input").value];
    const [label, name = ""] = getText(".prompt").split(": ");
    return [label, "file", name];
})"""
HAS_CONTROLS_SCRIPT = f"""([selector, labels]) =>
    new Set(({READ_CONTROLS_SCRIPT})(selector).map(([label]) => label)).isSupersetOf(new Set(labels))"""

# Unlike `Locator.fill`, this neither scrolls nor moves the focus, each of which repaints the page.
ENTER_TEXT_SCRIPT = """([selector, index, text]) => {
    const input = document.querySelectorAll(selector)[index].querySelector("input");
    input.value = text;
    input.dispatchEvent(new Event("input"));
}"""


@dataclasses.dataclass
class Control:
    label: str
    kind: str
    value: str
    index: int


def write_table(path):
    """Write samples of two classes with QC rows and blanks, and a column for each role."""
    rng = np.random.default_rng(0)
    labels = np.array(["qc", "a", "b", "a", "b", "qc", "a", "b", "blank", "qc"] * 4)
    X = 100 + rng.normal(size=(40, 1)) + rng.normal(size=(40, 5)) + 3 * (labels == "a")[:, None]
    X[labels == "blank"] /= 100
    table = pd.DataFrame(X.round(3)).add_prefix("v")
    order = np.arange(40)
    table = table.assign(label=labels, response=table["v0"] + rng.normal(size=40).round(3), order=order + 1)
    groups = [f"{labels[row]}{row // 10}" for row in order]
    table.assign(group=groups, batch=np.repeat(["x", "y"], 20)).to_csv(path, index=False)
    return path


def submit_runs(tab, source):
    """Run each analysis once, in the order of `ANALYSES`."""
    for command in ANALYSES:
        options = {
            name: value for name, value in RUN_OPTIONS.items() if hasattr(get_options_class(command), name)
        }
        options |= RUN_OPTIONS_BY_COMMAND.get(command, {})
        view = get_view(command)
        read = {"label": "label", "exclude_classes": ["qc", "blank"], "drop": ["order", "group", "batch"]}
        read |= {"response": "response"} if view.required_role == "response" else {}
        test = source if "alpha" in view.sliders else None
        options = {name: value for name, value in options.items() if value is not None}
        tab.submit(Recipe(command=command, data=source, read=read, options=options, test=test, title=command))
    tab.queue.wait()
    assert [record.error for record in tab.project.runs.values()] == [""] * len(ANALYSES)


def click_text(page, selector, text):
    """Click without the accessibility tree and the animation frames that `click_button` needs."""
    page.locator(selector).get_by_text(text, exact=True).first.dispatch_event("click")


def wait_for_text(page, selector, text):
    script = "([selector, text]) => document.querySelector(selector)?.textContent === text"
    page.wait_for_function(script, arg=[selector, text], polling=POLLING_INTERVAL_MS)


def assert_no_error(page):
    assert page.locator(".message").all_text_contents() == []


def show_form(page, command):
    """Show the form of `command`. The panel that all commands share is expanded only for an inspection."""
    if COMMANDS[command].takes_model:
        click_text(page, ".tabs", "Apply")
        return
    question, summary = find_question(command), COMMANDS[command].summary
    if page.locator(".panel .q-expansion-item--expanded", has_text=DESIGN_PANEL).count():
        click_text(page, ".panel", DESIGN_PANEL)
    if page.locator(".panel h2").first.text_content() != question.title:
        click_text(page, ".questions", question.title)
        wait_for_text(page, ".panel h2", question.title)
    if page.locator(".panel > p").first.text_content() != summary:
        click_text(page, ".panel .justified", get_view(command).title)
        wait_for_text(page, ".panel > p", summary)
    if COMMANDS[command].is_inspection:
        click_text(page, ".panel", DESIGN_PANEL)


def read_controls(page, command):
    """Return the controls of the form by label, once each option of `command` has one."""
    names = {field.name for field in dataclasses.fields(get_options_class(command))} - {"set"}
    if COMMANDS[command].is_inspection:  # its own options are downloads
        names = {"group", "batch", *FILTER_OPTION_NAMES}
    labels = [get_label(name) for name in (*names, get_view(command).required_role) if name]
    with suppress(playwright.TimeoutError):  # the assertion names the missing controls
        page.wait_for_function(
            HAS_CONTROLS_SCRIPT, arg=[CONTROL_SELECTOR, labels], polling=POLLING_INTERVAL_MS
        )
    rows = page.evaluate(READ_CONTROLS_SCRIPT, CONTROL_SELECTOR)
    assert not set(labels) - {row[0] for row in rows}, command
    return {row[0]: Control(*row, index) for index, row in enumerate(rows)}


def enter_value(page, control, number, path):
    """Change a control, and return the value that it must show from then on."""
    element = page.locator(CONTROL_SELECTOR).nth(control.index)
    if control.kind == "text":
        value = ENTRIES.get(control.label, str(number))
        page.evaluate(ENTER_TEXT_SCRIPT, [CONTROL_SELECTOR, control.index, value])
        if control.label in READ_LABELS:  # these apply only the finished text
            element.locator("input").dispatch_event("change")
    elif control.kind == "checkbox":
        value = "false" if control.value == "true" else "true"
        element.dispatch_event("click")
    elif control.kind == "file":
        value = path.name
        element.locator("input").set_input_files(path)
    else:
        element.locator(".q-field__control").dispatch_event("click")
        options = page.locator(".q-menu [role=option][aria-selected=false]")
        if control.label in ENTRIES:
            options = options.get_by_text(ENTRIES[control.label], exact=True)
        value = options.first.evaluate("option => (option.click(), option.textContent)")
        page.keyboard.press("Escape")
        page.wait_for_function("!document.querySelector('.q-menu')", polling=POLLING_INTERVAL_MS)
    return value


def fill_form(page, command, entered_values, path):
    """Change each control that is not in `entered_values`, including those that a change adds."""
    numbers = itertools.cycle(range(3, 10))
    while controls := [
        control for label, control in read_controls(page, command).items() if label not in entered_values
    ]:
        # With an injection order, each later reading of the table would fit the drift again.
        for control in sorted(controls, key=lambda control: control.label == get_label("order")):
            entered_values[control.label] = enter_value(page, control, next(numbers), path)
            if control.kind != "text" or control.label in READ_LABELS:
                break  # the form may be redrawn
        # The title of Undo changes after the draft is saved, and in the same update as the form.
        page.wait_for_function(
            "label => document.querySelector('.history button').title.includes(`“${label}”`)",
            arg=control.label,
            polling=POLLING_INTERVAL_MS,
        )
    assert_no_error(page)
    return entered_values


def load_draft_values(directory, command):
    """Return the options of `command` in the saved draft by label, each as the texts that may show it."""
    if COMMANDS[command].takes_model:
        values = DocumentSet(directory, "apply", ApplyDraft).list_values()[0].transfer
    else:
        draft = DocumentSet(directory, "data", DataDraft).list_values()[0]
        form = draft.get_form(command)
        parameters = dict(assignment.split("=") for assignment in form.get("set", ()))
        values = {
            **serialize_options(draft.read),
            **draft.common,
            **form,
            **parameters,
            "preprocess": draft.preprocess,
        }
    titles = {name: metadata.title for name, metadata in editing.get_method_metadata(command).items()}
    texts = {}
    for name, value in values.items():
        items = value if isinstance(value, list | tuple) else [value]
        text = Path("; ".join(map(str, items))).name.removesuffix(".0")
        texts[get_label(name)] = {text.lower() if isinstance(value, bool) else text, titles.get(text)}
    return texts


def wait_for_result(page, title):
    wait_for_text(page, "h1", title)
    page.wait_for_function("document.querySelector('.answer, .message')", polling=POLLING_INTERVAL_MS)
    assert_no_error(page)


def read_sliders(page):
    return page.locator(".slider").all_text_contents()


def move_sliders(page, command, run_numbers):
    """Show the run of `command`, and move each of its sliders by one position."""
    click_text(page, ".runs", command)
    wait_for_result(page, command)
    view = get_view(command)
    slider_count = len(read_sliders(page))
    assert slider_count == len(view.sliders) + view.has_complexity_slider, command
    for index in range(slider_count):
        captions, slider = read_sliders(page), page.locator(".slider [role=slider]").nth(index)
        is_at_end = slider.get_attribute("aria-valuenow") == slider.get_attribute("aria-valuemax")
        slider.press("ArrowLeft" if is_at_end else "ArrowRight")
        wait_for_result(page, f"Run {next(run_numbers)}: {view.title}")
        changed_captions = set(captions) - set(read_sliders(page))
        assert changed_captions == {captions[index]}


def read_results(page):
    """Return the summary and the sliders of the shown run, and the settings and headline of every run."""
    page.wait_for_function("document.querySelector('.answer, .message')", polling=POLLING_INTERVAL_MS)
    assert_no_error(page)
    return page.locator(".heading, .answer, .slider, .runs button").all_text_contents()


def assert_forms_show(page, forms):
    click_text(page, ".tabs", "Ask")
    wait_for_text(page, ".tabs [aria-current]", "Ask")
    for command, entered_values in forms.items():
        show_form(page, command)
        controls = read_controls(page, command)
        shown_values = {label: control.value.removesuffix(".0") for label, control in controls.items()}
        assert shown_values == {label: entered_values.get(label) for label in controls}, command
        assert_no_error(page)


def show_results(page):
    click_text(page, ".tabs", "Results")
    wait_for_text(page, ".tabs [aria-current]", "Results")


def test_every_control_and_slider_survives_a_reload_and_a_restart(tab, open_page, server, tmp_path):
    path = write_table(tmp_path / "table.csv")
    source = tab.project.uploads.store_paths([path])
    submit_runs(tab, source)
    run = tab.project.runs[ANALYSES.index("fit") + 1]
    apply_draft = ApplyDraft(tab.project.get_model_path(run.number), run.name, run.number)
    tab.update("open", data=DataDraft(source), apply=apply_draft)
    panels = ("Advanced settings", "Earlier runs")
    tab.update_view(step="ask", expanded_panels=panels, model_panel="Move to another instrument")
    page = open_page(tab.project)
    page.set_viewport_size({"width": 400, "height": 200})  # fewer pixels to paint
    directory = server.directory / parse_qs(urlsplit(page.url).query)["project"][0]

    forms, shared_values = {}, {}
    for command in sorted(
        COMMANDS, key=lambda name: (COMMANDS[name].takes_model, COMMANDS[name].is_inspection)
    ):
        show_form(page, command)
        forms[command] = fill_form(
            page, command, {} if COMMANDS[command].takes_model else dict(shared_values), path
        )
        shared_values |= {label: value for label, value in forms[command].items() if label in SHARED_LABELS}
    for command, entered_values in forms.items():
        draft_values = load_draft_values(directory, command)
        lost_values = {
            label: value
            for label, value in entered_values.items()
            if value not in draft_values.get(label, ())
        }
        assert entered_values and not lost_values, command

    show_results(page)
    run_numbers = itertools.count(len(ANALYSES) + 1)
    # The commands without sliders come first, so that a moved slider is shown last.
    for command in sorted(ANALYSES, key=lambda name: bool(get_view(name).sliders)):
        move_sliders(page, command, run_numbers)
    results = read_results(page)

    page.reload()
    assert read_results(page) == results
    assert_forms_show(page, forms)

    query = urlsplit(page.url).query
    page.goto("about:blank")
    server.restart()
    page.goto(f"{server.address}?{query}")
    assert_forms_show(page, forms)
    show_results(page)
    assert read_results(page) == results
