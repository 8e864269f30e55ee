"""Running a recipe."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from discerna.commands.chunked import ChunkedRead, open_large_file
from discerna.commands.common.data_quality import describe_missing_value_codes
from discerna.commands.common.input_summary import summarize_input
from discerna.commands.common.mixed_units import describe_mixed_features, describe_mixed_units
from discerna.commands.common.preparation import PreparedTable, prepare_table
from discerna.commands.common.replicates import check_declared_groups
from discerna.commands.context import Context
from discerna.commands.recipe import Recipe
from discerna.commands.registry import Command, get_command, load_reference
from discerna.commands.result import Result
from discerna.commands.training_record import build_training_record, make_shareable
from discerna.core.dataset import Dataset, make_dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify, report_progress
from discerna.core.files import check_output_file, list_sources
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.core.options import get_output_paths
from discerna.figures.base import sample_spectra
from discerna.io.categories import move_categories_to_metadata
from discerna.io.checksum import compute_sha256
from discerna.io.options import ReadOptions
from discerna.io.read import read_dataset
from discerna.io.schema import Schema
from discerna.model_selection.data_source import DataSource, InMemorySource, RequiresInMemoryError
from discerna.numerics.spectral_detection import is_spectral_data
lazy from discerna.models.base import Model
lazy from discerna.models.loading import is_model, load


def run(
    recipe: Recipe | str | Path,
    data: Dataset | Model | None = None,
    test: Any = None,
    overwrite: bool = False,
) -> Result:
    """Run the analysis that a recipe describes.

    Parameters
    ----------
    recipe : Recipe, str or Path
        The recipe, or the path of a recipe.toml.
    data : Dataset or Model, default=None
        The samples to analyse, or the model to transfer, instead of the file that the recipe names.
    test : Dataset, DataFrame, array-like or tuple (X, y), default=None
        The test set, instead of the file that the recipe names.
    overwrite : bool, default=False
        Whether a file that the options name for output, such as `export`, may be replaced.

    Returns
    -------
    Result
        The result of the recipe's command.

    Examples
    --------
    >>> import discerna
    >>> first = discerna.pca("example:iris")
    >>> discerna.run(first.recipe).summary == first.summary
    True
    """
    input_paths = []
    if not isinstance(recipe, Recipe):
        input_paths.append(Path(recipe).absolute())
        recipe = Recipe.load(recipe)
    input_paths += recipe.get_input_paths()
    for dataset in (data, test):
        if isinstance(dataset, Dataset) and dataset.origin.path is not None:
            input_paths += (Path(path).absolute() for path in list_sources(dataset.origin.path))
    # The command itself refuses to replace a file with different contents, unless `overwrite` is set.
    for path in get_output_paths(recipe.options).values():
        check_output_file(Path(path), overwrite=True, input_paths=input_paths)

    command = get_command(recipe.command)
    with collect_notices() as notices:
        if command.takes_model or (
            command.describe_model and is_model(recipe.data if data is None else data)
        ):
            result = _run_on_model(recipe, command, cast("Model | None", data), test)
        else:
            result = _run_on_samples(recipe, command, cast("Dataset | None", data), test, overwrite)
    result.notices = notices
    result.input_paths = input_paths
    if result.model is not None and recipe.shareable:
        make_shareable(result.model)
    return result


def _run_on_samples(
    recipe: Recipe, command: Command, data: Dataset | None, test: Any, overwrite: bool
) -> Result:
    source = (
        _open_source(recipe, command) if data is None else InMemorySource(_restrict_features(data, command))
    )
    check_declared_groups(source.data, recipe.read)
    for notice in source.data.origin.notices:
        notify(notice)
    prepared = PreparedTable(source.data)
    if not (command.is_inspection or source.is_chunked):
        prepared = prepare_table(source.data, getattr(recipe.options, "preprocess", ()))
        source = InMemorySource(prepared.data)
    data = source.data
    _notify_of_data(data, recipe, command)
    test = _prepare_test_data(test, data, recipe, command)
    context = Context(recipe.seed, test, overwrite, recipe.shareable, source=source)
    result = load_reference(command.run)(data, recipe.options, context)
    result.recipe = replace(recipe, sha256=data.origin.sha256)
    if result.model is not None and result.model.training is None:
        result.model.training = build_training_record(result, data)
    result.quality_control = prepared.quality_control or result.quality_control
    result.non_detect_count = prepared.non_detect_count
    if result.has_samples and not command.is_inspection:
        is_split = bool(getattr(recipe.options, "split", None))
        result.input_summary = summarize_input(
            source, result.data, result.model, test, is_split, result.omission_reason
        )
        if not load_reference(command.report).plots_spectra and is_spectral_data(data.X):
            analyzed_mask = np.isin(data.row_numbers, result.data.row_numbers)
            analyzed = data if analyzed_mask.all() else data.take(analyzed_mask)
            result.measured_spectra = sample_spectra(analyzed.X, analyzed, data.axis)
    return result


def _run_on_model(recipe: Recipe, command: Command, model: Model | None, test: Any) -> Result:
    sha256 = ""
    if model is None:
        if not isinstance(recipe.data, str):
            raise DiscernaError("The recipe must name one model. Add a line: data = 'model.discerna'.")
        model, sha256 = load(recipe.data), compute_sha256(Path(recipe.data))
        _notify_of_change(Path(recipe.data).name, sha256, recipe)
    recipe = replace(recipe, sha256=sha256)
    result = load_reference(command.describe_model or command.run)(model, recipe, test)
    result.recipe = recipe
    return result


def _open_source(recipe: Recipe, command: Command) -> DataSource:
    """Open the file of the recipe: in chunks if it is large and the command can, and otherwise whole."""

    def plan_chunked_read() -> ChunkedRead:
        if command.chunked is None:
            raise RequiresInMemoryError(f"`{recipe.command}` needs all samples in memory")
        return load_reference(command.chunked)(recipe.options)

    recipe = replace(recipe, read=command.resolve_read_options(recipe.read))
    if recipe.data is None:
        raise DiscernaError(
            "The recipe names no data, as it was made from arrays. Add a line: data = 'FILE'."
        )
    report_progress("Reading")
    if isinstance(recipe.data, str):  # several files are always read whole
        source = open_large_file(recipe.data, recipe.read, recipe.seed, plan_chunked_read)
        if source is not None:
            return source
    if command.read_data is not None:
        return InMemorySource(load_reference(command.read_data)(recipe))
    return InMemorySource(read_dataset(recipe.data, recipe.read))


def _restrict_features(data: Dataset, command: Command) -> Dataset:
    """Return `data` without the categorical features that `command` would not have read by default."""
    if command.uses_categories or getattr(data.origin.options, "categories", None):
        return data
    restricted = move_categories_to_metadata(data, keep_explicit=True)
    if not restricted.features:
        return data
    if names := [name for name in data.indicator_columns if name not in restricted.indicator_columns]:
        notify(
            t"This analysis leaves out the categories {format_list(names)}. "
            t"To include them, read the data with {Option('categories', 'use')}."
        )
    return restricted


def _notify_of_data(data: Dataset, recipe: Recipe, command: Command) -> None:
    if not command.is_inspection:
        if problem := describe_mixed_units(data):
            raise DiscernaError(t"{data.origin.name}: {problem}")
        for notice in (*describe_mixed_features(data), *describe_missing_value_codes(data)):
            notify(notice)
    _notify_of_change(data.origin.name, data.origin.sha256, recipe)


def _notify_of_change(name: str, sha256: str, recipe: Recipe) -> None:
    if recipe.sha256 and sha256 not in ("", recipe.sha256):
        notify(f"{name} has changed since the recipe was written, so the results may differ.")


def _prepare_test_data(test: Any, data: Dataset, recipe: Recipe, command: Command) -> Dataset | None:
    """Return the test set with the features of `data`, or None if there is none."""
    if test is not None:
        X, y, groups = (*test, None, None)[:3] if isinstance(test, tuple) else (test, None, None)
        labels = {"target" if command.is_regression else "y": y}
        schema = Schema.from_dataset(data)
        # The labels may mark the quality controls, so they are attached before the correction.
        samples = make_dataset(schema.defer_preparation().load_samples(X), groups=groups, **labels)
        test = schema.prepare_samples(samples)
    elif recipe.test is not None:
        test = _read_test_data(recipe.test, data)
    else:
        return None
    if command.label_test_data is not None:
        test = load_reference(command.label_test_data)(test, data)
    for notice in test.origin.notices:
        notify(t"Test samples: {notice}")
    # Otherwise the model would repeat the notices without their prefix.
    return replace(test, origin=replace(test.origin, notices=()))


def _read_test_data(path: str, data: Dataset) -> Dataset:
    """Read the test set. If the training labels came from the samples' names, so do its labels."""
    schema, read_options = Schema.from_dataset(data), data.origin.options
    if read_options is None or not read_options.label_pattern:
        return schema.read(path)
    try:
        return schema.read(path, ReadOptions(label_pattern=read_options.label_pattern))
    except DiscernaError as error:
        unlabeled = schema.read(path)
        notify(t"The test samples' names give no classes. {error}")
        return unlabeled
