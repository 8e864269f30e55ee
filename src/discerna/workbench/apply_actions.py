"""The actions of the Apply step. Each changes the tab's `ApplyDraft`, with an undo, or submits a run."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from discerna.commands.predict.run import get_alpha
from discerna.commands.recipe import Recipe
from discerna.commands.registry import get_command
from discerna.commands.result import Result
from discerna.commands.runner import run
from discerna.core.errors import DiscernaError
from discerna.core.files import list_sources
from discerna.io.options import ReadOptions
from discerna.models.loading import load
from discerna.workbench.bundles import Bundle, find_bundle
from discerna.workbench.drafts import ApplyDraft, SampleFile, TypedSample
from discerna.workbench.exports import make_download_path
from discerna.workbench.prediction import Prediction, build_typed_frame, write_test_file
from discerna.workbench.project import RunRecord
from discerna.workbench.runs import Run, change_options, show_variant
from discerna.workbench.sources import format_source
from discerna.workbench.tab import Tab

TRANSFER_READ_OPTIONS = ("id", "group", "group_pattern")


def get_draft(tab: Tab) -> ApplyDraft:
    """Return the draft of the open model."""
    if tab.draft.apply is None:
        raise DiscernaError("Open a model first.")
    return tab.draft.apply


def get_model_name(tab: Tab, draft: ApplyDraft) -> str:
    """Return the current name of the run that made the model, or else the name that it was opened under."""
    record = tab.project.runs.get(draft.run_number or 0)
    return draft.name if record is None else record.name


def open_model(tab: Tab, path: str, record: RunRecord | None = None) -> None:
    """Show the Apply step with a model, and with the samples and settings that this model had before."""
    tab.compute(load, path)
    name, run_number = (Path(path).name, None) if record is None else (record.name, record.number)
    draft = tab.find_draft(ApplyDraft, path) or ApplyDraft(path, name, run_number)
    tab.update("open a model", apply=draft)
    tab.update_view(model_panel="", corrected_file_index=None)
    tab.show_step("apply")


def open_bundled_model(tab: Tab, path: str) -> None:
    """Open an uploaded model, and add the samples that were uploaded together with it."""
    bundle = find_bundle(path, tab.project.uploads)
    open_bundle(tab, bundle if bundle.model else Bundle(model=path))  # `load` explains what is wrong with it


def open_bundle(tab: Tab, bundle: Bundle) -> None:
    """Open the model of `bundle`, and add its data as samples unless they are the input of its recipe."""
    assert bundle.model is not None
    open_model(tab, bundle.model)
    if bundle.data is not None and bundle.recipe is None:
        listed_paths = {file.source for file in get_draft(tab).files}
        _append_files(tab, [path for path in list_sources(bundle.data) if path not in listed_paths])


def open_run_model(tab: Tab, number: int) -> None:
    """Open the model of a run."""
    open_model(tab, tab.project.get_model_path(number), tab.project.runs[number])


def add_file(tab: Tab, path: str) -> None:
    """Add each table of an upload to the list, with default reading options. A model is opened instead."""
    bundle = find_bundle(path, tab.project.uploads)
    if bundle.model is not None:
        open_bundle(tab, bundle)
        return
    paths, files = list_sources(bundle.data or path), get_draft(tab).files
    if not (new_paths := [path for path in paths if SampleFile(path) not in files]):
        raise DiscernaError(f"{format_source(paths)} is in the list already.")
    _append_files(tab, new_paths)


def _append_files(tab: Tab, paths: list[str]) -> None:
    files = (*get_draft(tab).files, *map(SampleFile, paths))
    tab.update_apply(f"add {format_source(tuple(paths))}", files=files)


def update_file(tab: Tab, index: int, description: str, update: Callable[[ReadOptions], ReadOptions]) -> None:
    """Change the reading options of one file, which hold its corrections."""
    files = list(get_draft(tab).files)
    files[index] = replace(files[index], read=update(files[index].read))
    tab.update_apply(description, files=tuple(files))


def remove_file(tab: Tab, file: SampleFile) -> None:
    """Remove a file from the list."""
    files = list(get_draft(tab).files)
    if file in files:  # a double click removes it once
        files.remove(file)
        tab.update_view(corrected_file_index=None)
        tab.update_apply(f"remove {Path(file.source).name}", files=tuple(files))


def set_entry_value(tab: Tab, column: str | None, text: str | None) -> None:
    """Store the text of one field of the typed sample. The column None is its name."""
    entry, text = get_draft(tab).entry, text or ""
    entry = (
        replace(entry, name=text) if column is None else replace(entry, values=entry.values | {column: text})
    )
    tab.update_apply("type a sample", merge=True, entry=entry)


def submit_entry(tab: Tab) -> None:
    """Add the typed sample to the list, or replace the one that it corrects, and clear the form."""
    draft = get_draft(tab)
    if build_typed_frame(tab.compute(load, draft.model).schema, (draft.entry,)).isna().all(axis=None):
        raise DiscernaError("Type at least one value.")
    samples = list(draft.typed_samples)
    used_names = {sample.name for sample in samples}
    default_names = (name for number in count(1) if (name := f"typed {number}") not in used_names)
    sample = replace(draft.entry, name=draft.entry.name.strip() or next(default_names))
    if is_correction := draft.corrected_sample in samples:
        samples[samples.index(draft.corrected_sample)] = sample
    else:
        samples.append(sample)
    description = f"{'correct' if is_correction else 'add'} {sample.name}"
    tab.update_apply(description, typed_samples=tuple(samples), entry=TypedSample(), corrected_sample=None)


def start_correction(tab: Tab, sample: TypedSample | None) -> None:
    """Put a typed sample into the form, or with None clear the form."""
    tab.update_apply("replace the typed values", entry=sample or TypedSample(), corrected_sample=sample)


def remove_typed_sample(tab: Tab, sample: TypedSample) -> None:
    """Remove a typed sample from the list."""
    samples = list(get_draft(tab).typed_samples)
    if sample in samples:
        samples.remove(sample)
        tab.update_apply(f"remove {sample.name}", typed_samples=tuple(samples))


def find_training_run(tab: Tab, draft: ApplyDraft) -> RunRecord | None:
    """Return the run that trained the model, if the project has it."""
    record = tab.project.runs.get(draft.run_number or 0)
    return None if record is None or get_command(record.recipe.command).takes_model else record


def show_in_all_figures(tab: Tab) -> None:
    """Repeat the model's run with the judged samples as its test set, and the alpha and priors of Apply."""
    draft = get_draft(tab)
    record, prediction = find_training_run(tab, draft), tab.compute(Prediction.compute, draft.strip_forms())
    assert record is not None and prediction.record is not None
    model = prediction.record.model
    if not draft.typed_samples and [file.read for file in draft.files] == [ReadOptions()]:
        test = draft.files[0].source
    else:
        path = make_download_path(tab.project, "new samples.parquet")
        features = tab.compute(Run.load, tab.project, record.number).result.data.features
        write_test_file(prediction, model.schema, features, path)
        test = tab.project.uploads.store_paths([path])
    settings = {"alpha": get_alpha(model), "priors": draft.priors}
    recipe = change_options(record.recipe, **{name: value for name, value in settings.items() if value})
    show_variant(tab, replace(recipe, test=test))


def describe_model(path: str) -> Result:
    """Return what `discerna inspect` tells of a model file."""
    return run(Recipe(command="inspect", data=path))


def submit_transfer(tab: Tab) -> None:
    """Run `transfer` on the open model, with the standards in the form."""
    draft = get_draft(tab)
    options = dict(draft.transfer)
    if not {"source", "target"} <= options.keys():
        raise DiscernaError("Add the standards as measured on each of the two instruments.")
    read = {name: options.pop(name) for name in TRANSFER_READ_OPTIONS if name in options}
    test = options.pop("test", None)
    show_variant(tab, Recipe(command="transfer", data=draft.model, read=read, options=options, test=test))  # type: ignore[arg-type]
