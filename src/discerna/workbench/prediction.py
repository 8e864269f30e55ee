"""The verdicts of a model on all inputs of an `ApplyDraft`, and the files that hold them."""

import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from discerna.commands.predict.api import RecordSizeError, build_record
from discerna.commands.predict.merging import merge_records
from discerna.commands.predict.record import PredictionRecord
from discerna.commands.predict.run import configure_model, predict_chunks, stream_verdicts
from discerna.commands.predict.writers import write_verdict_file
from discerna.core.dataset import Dataset, format_indicator_name
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.messages import Message
from discerna.io.cells import describe_ambiguous_number, parse_number
from discerna.io.options import ReadOptions
from discerna.io.schema import Schema
from discerna.models.loading import load
from discerna.reporting.sections import Section
from discerna.workbench.drafts import ApplyDraft, SampleFile, TypedSample
from discerna.workbench.errors import describe_error
from discerna.workbench.table import Table, read_preview

TYPED_INPUT_NAME = "typed samples"

type SampleInput = SampleFile | tuple[TypedSample, ...]


@dataclass(frozen=True, eq=False)
class Outcome:
    """The record of one input, or else the reason why it was refused."""

    record: PredictionRecord | None = None
    error: str = ""
    is_too_long: bool = False


# An outcome lives as long as a `Prediction` holds it, so adding an input does not judge the others again.
_outcomes: WeakValueDictionary[Hashable, Outcome] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Prediction:
    """The verdicts on the inputs of `draft`.

    Attributes
    ----------
    outcomes : dict of str to Outcome
        The outcome of each input, by its name.
    record : PredictionRecord or None
        The records of all inputs as one, or None if there are none.
    sections : list of Section
        The figures and tables of `record`.
    """

    draft: ApplyDraft
    outcomes: dict[str, Outcome]
    record: PredictionRecord | None = None
    sections: list[Section] = field(default_factory=list)

    @classmethod
    def compute(cls, draft: ApplyDraft) -> Self:
        """Judge each input with the alpha and the priors of `draft`. Files are read in chunks."""
        schema = configure_model(load(draft.model), draft.alpha, draft.priors).schema
        inputs = list_inputs(draft)
        prediction = cls(draft, {name: _predict_input(draft, schema, inputs[name]) for name in inputs})
        if not prediction.records:
            return prediction
        record = merge_records(prediction.records)
        return replace(prediction, record=record, sections=record.build_sections())

    @property
    def records(self) -> dict[str, PredictionRecord]:
        """The record of each input that was judged, by its name."""
        return {name: outcome.record for name, outcome in self.outcomes.items() if outcome.record}

    @property
    def errors(self) -> dict[str, str]:
        """The reason for each input that was refused, by its name."""
        return {name: outcome.error for name, outcome in self.outcomes.items() if outcome.error}


def list_inputs(draft: ApplyDraft) -> dict[str, SampleInput]:
    """Return the files and then the typed samples of `draft`, by a unique name."""
    inputs: dict[str, SampleInput] = {}
    for file in draft.files:
        name = Path(file.source).name
        names = (name if number == 1 else f"{name} ({number})" for number in count(1))
        inputs[next(name for name in names if name not in (*inputs, TYPED_INPUT_NAME))] = file
    return inputs | ({TYPED_INPUT_NAME: draft.typed_samples} if draft.typed_samples else {})


def build_typed_frame(schema: Schema, samples: tuple[TypedSample, ...]) -> pd.DataFrame:
    """Parse typed samples. Raise DiscernaError for a value that is not a number."""
    columns = {
        name: np.array([sample.values.get(name) for sample in samples], dtype=object)
        if name in schema.levels
        else np.array([_parse_value(name, sample.values.get(name, "")) for sample in samples])
        for name in schema.source_columns
    }
    return pd.DataFrame(columns, [sample.name for sample in samples])


def read_sample_table(model_path: str, file: SampleFile, error: str | None) -> Table:
    """Return the cells of a file of new samples, in the layout that the model reads them in."""
    table = Table(file.source, file.read, error=Message(error) if error else None)
    expected = load(model_path).schema.get_expected_columns()
    for options in (file.read, replace(file.read, edit=())):  # a refused correction must stay correctable
        with collect_notices(), suppress(DiscernaError):
            return table.with_cells(read_preview(file.source, options, expected))
    return table


def stream_verdict_file(draft: ApplyDraft, file: SampleFile, path: Path) -> Path:
    """Write the verdicts on a file of any length to `path`, as `discerna predict` does."""
    model = configure_model(load(draft.model), draft.alpha, draft.priors)
    write_verdict_file(stream_verdicts(model, predict_chunks(model, file.source, file.read)), path)
    return path


def write_test_file(prediction: Prediction, schema: Schema, features: tuple[str, ...], path: Path) -> None:
    """Write the judged samples as one Parquet file, with their corrections but before any preparation.

    `features` are those of the training data, of which the model's `schema` may have only a selection.
    """
    inputs = list_inputs(prediction.draft)
    frames = (
        _convert_to_source_frame(schema, samples, features)
        for name in prediction.records
        for samples in _read_chunks(schema.defer_preparation(), inputs[name])
    )
    pd.concat(frames).to_parquet(path, index=False)


def _predict_input(draft: ApplyDraft, schema: Schema, samples: SampleInput) -> Outcome:
    key = (draft.model, draft.alpha, draft.priors, samples)
    if (outcome := _outcomes.get(key)) is None:
        try:
            if isinstance(samples, SampleFile):
                data, read = samples.source, samples.read
            else:
                data, read = build_typed_frame(schema, samples), ReadOptions()
            outcome = Outcome(build_record(draft.model, data, read, draft.alpha, draft.priors))
        except Exception as error:  # one input must not hide the verdicts on the others
            outcome = Outcome(None, describe_error(error), isinstance(error, RecordSizeError))
        _outcomes[key] = outcome
    return outcome


def _read_chunks(schema: Schema, samples: SampleInput) -> Iterator[Dataset]:
    if isinstance(samples, SampleFile):
        return schema.read_chunks(samples.source, samples.read)
    return iter([schema.load_samples(build_typed_frame(schema, samples))])


def _convert_to_source_frame(schema: Schema, samples: Dataset, features: tuple[str, ...]) -> pd.DataFrame:
    """Return aligned samples with the columns of the training file, so with categories as text."""
    names_by_role = {role: name for _, name, role in schema.other_columns}
    values = dict(zip(samples.features, samples.X.T))
    for name, levels in schema.levels.items():
        values[name] = _decode_categories(name, levels, values)
    columns = {
        names_by_role.get("id", "id"): samples.ids.astype(str),
        names_by_role.get("label", "class"): samples.y,
        names_by_role.get("target", "response"): samples.target,
        **{name: samples.metadata.get(name) for _, name, role in schema.other_columns if role == "group"},
        **{name: samples.metadata.get(name) for name in schema.metadata_columns},
    }
    columns = {name: column for name, column in columns.items() if column is not None}
    columns |= {name: values[name] for name in schema.source_columns}
    unselected_names = (name for name in features if name not in values)
    return pd.DataFrame(columns | {name: samples.metadata.get(name, np.nan) for name in unselected_names})


def _decode_categories(name: str, levels: tuple[str, ...], indicators: dict[str, np.ndarray]) -> np.ndarray:
    """Return each sample's level of the column `name`, or None if it is missing."""
    columns = [
        indicators[key] for level in levels if (key := format_indicator_name(name, level)) in indicators
    ]
    if len(columns) < len(levels):  # the first of two levels has no indicator
        columns.insert(0, 1 - columns[0])
    level_mask = np.column_stack(columns) == 1
    return np.array([*levels, None], dtype=object)[
        np.where(level_mask.any(axis=1), level_mask.argmax(axis=1), -1)
    ]


def _parse_value(name: str, text: str) -> float:
    if not (text := text.strip()):
        return math.nan
    if "," in text and describe_ambiguous_number(text):
        as_decimal, as_integer = text.replace(",", "."), text.replace(",", "")
        raise DiscernaError(
            f"{name} is {text}, which can be read in two ways. Type {as_decimal} or {as_integer}."
        )
    if math.isnan(value := parse_number(text)):
        raise DiscernaError(f"{name} is {text!r}, which is not a number. Correct it, or leave it empty.")
    return value
