"""`discerna.predict`."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from discerna.commands.predict.causes import compute_contributions, describe_causes
from discerna.commands.predict.options import VerdictOptions
from discerna.commands.predict.record import PredictionRecord
from discerna.commands.predict.run import (
    Chunk,
    add_specimen_columns,
    configure_model,
    get_alpha,
    predict_chunks,
)
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.files import split_sheet_name
from discerna.core.formatting import format_assignments
from discerna.core.options import get_paths, parse_options, serialize_options
from discerna.figures.menus import MAX_VIEWS
from discerna.io.checksum import compute_sha256
from discerna.io.options import ReadKeywords, ReadOptions
from discerna.models.authentication import AuthenticationModel
from discerna.models.base import Model, SampleSource
from discerna.models.classifier import ClassifierModel
from discerna.models.loading import load
from discerna.models.priors import PriorsLike, format_priors

MAX_RECORD_SAMPLES = 1_000_000
"""A record is held in memory, and a sheet of a workbook has about this many rows."""
_MAX_PLOTTED_CLASSES = 4


class RecordSizeError(DiscernaError):
    """The input has more than `MAX_RECORD_SAMPLES` samples."""


def predict(
    model: Model | str | Path,
    data: SampleSource,
    *,
    groups: Any = None,
    alpha: float | None = None,
    priors: PriorsLike | None = None,
    **keywords: Unpack[ReadKeywords],
) -> PredictionRecord:
    """Apply a model to new samples, combine their replicates, and keep a record.

    Parameters
    ----------
    model : Model, str or Path
        A model, or the path of its file.
    data : path-like, Dataset, DataFrame or array-like of shape (n_samples, n_features)
        The samples, as for `Model.predict`.
    groups : array-like of shape (n_samples,), default=None
        The specimen of each row of an array or a frame. Without this or the keywords `group` and
        `group_pattern`, the rule that found the replicates in training applies, unless ``group="none"``.
    alpha : float, default=None
        The proportion of genuine samples that may be rejected. By default, that of the model.
    priors : str, mapping or array-like of shape (n_classes,), default=None
        How common each class is among the new samples. By default, the priors of training.
    **keywords : dict
        The options of `discerna.read`. With a frame, those that concern columns and rows.

    Returns
    -------
    PredictionRecord
        The tables `verdicts`, `specimens` and `rejected`, and the `provenance`. Its method `save` writes
        them as a page or a workbook.

    Raises
    ------
    DiscernaError
        If `data` cannot be read or lacks a feature, or an option does not apply to the model.

    Examples
    --------
    >>> import discerna
    >>> model = discerna.fit("example:iris", method="lda", preprocess="none", folds=3).model
    >>> scans = [[5.0, 3.4, 1.5, 0.2], [5.1, 3.4, 1.4, 0.2], [5.0, 3.4, 15.0, 0.2]]
    >>> record = discerna.predict(model, scans, groups=["A", "A", "A"])
    >>> record.specimens[["verdict", "disagreement"]].values.tolist()
    [['setosa', True]]
    """
    alpha = parse_options(VerdictOptions, {"alpha": alpha}).alpha
    return build_record(model, data, parse_options(ReadOptions, keywords), alpha, priors, groups)


def build_record(
    model_source: Model | str | Path,
    data: SampleSource,
    read: ReadOptions,
    alpha: float | None,
    priors: PriorsLike | None,
    groups: Any = None,
) -> PredictionRecord:
    """Predict `data`, and keep of each chunk what the record shows."""
    model = configure_model(
        model_source if isinstance(model_source, Model) else load(model_source), alpha, priors
    )
    tables, specimens, rejected, points, distances = [], [], [], [], []
    plotted: list[np.ndarray] = []
    values_hash = hashlib.sha256()
    path = data if isinstance(data, str | Path) else data.origin.path if isinstance(data, Dataset) else None
    is_file = isinstance(data, str | Path)
    file_hash = compute_sha256(split_sheet_name(str(data))[0]) if is_file else ""
    # A sample that overflows is foreign, and is left out of the figures.
    with collect_notices() as notices, np.errstate(all="ignore"):
        for chunk in _limit_samples(predict_chunks(model, data, read, groups)):
            X = chunk.samples.X
            if "status" not in chunk.verdicts:  # a .fis system only leaves its outputs empty
                has_outputs = chunk.verdicts.notna().all(axis=1)
                reasons = np.where(np.isnan(X).any(axis=1), "incomplete", "ambiguous")
                chunk.verdicts["status"] = np.where(has_outputs, "ok", reasons)
            tables.append(chunk.verdicts)
            if chunk.specimens is not None:
                specimens.append(chunk.specimens)
            foreign_mask = (chunk.verdicts["status"] == "foreign").to_numpy()
            rejected.append(_describe_rejected(model, chunk, X, foreign_mask))
            plotted += list(X[np.flatnonzero(foreign_mask)[: MAX_VIEWS - len(plotted)]])
            if model.sample_map is not None:
                points.append(model.sample_map.project(X))
            distances.append(_compute_class_distances(model, X))
            if not file_hash:
                values_hash.update(X.astype("<f8").tobytes())
        contributions = list(compute_contributions(model, np.array(plotted))) if plotted else []
    verdicts, specimen_table = pd.concat(tables, ignore_index=is_file), None
    if specimens:
        verdicts, specimen_table = add_specimen_columns(model, verdicts, np.concatenate(specimens))

    provenance = {
        "Date": datetime.now().astimezone().isoformat(sep=" ", timespec="seconds"),
        "Software": f"discerna {version('discerna')}",
        "Model": "in memory" if isinstance(model_source, Model) else Path(model_source).name,
        "Model SHA-256": _compute_model_sha256(model_source),
        "Input": chunk.samples.origin.name,
        "Input SHA-256": file_hash or values_hash.hexdigest(),
        "Reading options": format_assignments(serialize_options(read)),
        "Alpha": get_alpha(model),
    }
    if isinstance(model, ClassifierModel):
        provenance["Priors"] = format_priors(model.effective_priors, model.classes)
    sources = (model_source, path, *get_paths(read).values())
    return PredictionRecord(
        model=model,
        verdicts=verdicts,
        specimens=specimen_table,
        rejected=pd.concat(rejected, ignore_index=True),
        provenance={name: value for name, value in provenance.items() if value},
        notices=notices,
        map_points=np.concatenate(points) if points else None,
        class_distances={index: np.hstack([item[index] for item in distances]) for index in distances[0]},
        contributions=contributions[:_MAX_PLOTTED_CLASSES],
        input_paths=[Path(source).absolute() for source in sources if isinstance(source, str | Path)],
    )


def _limit_samples(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    n_samples = 0
    for chunk in chunks:
        n_samples += len(chunk.verdicts)
        if n_samples > MAX_RECORD_SAMPLES:
            raise RecordSizeError(
                f"A record or a sheet holds at most {MAX_RECORD_SAMPLES:,} samples. Write a .csv file."
            )
        yield chunk


def _describe_rejected(model: Model, chunk: Chunk, X: np.ndarray, foreign_mask: np.ndarray) -> pd.DataFrame:
    verdicts, samples = chunk.verdicts[foreign_mask], chunk.samples.take(foreign_mask)
    causes = verdicts["cause"].to_numpy(object) if "cause" in verdicts else np.full(len(samples), "", object)
    if len(samples):
        causes = describe_causes(model, samples, X[foreign_mask], causes)
    table = verdicts.filter(["id", "closest", "prediction", "typicality", "times_limit"])
    table.insert(1, "row", samples.row_numbers)
    return table.assign(causes=causes)


def _compute_class_distances(model: Model, X: np.ndarray) -> dict[int, np.ndarray]:
    """Return the distances (2, n_samples) from the first class models that have both h and q."""
    class_models = model.class_models[:_MAX_PLOTTED_CLASSES] if isinstance(model, AuthenticationModel) else []
    return {
        index: class_model.compute_distances(X)
        for index, class_model in enumerate(class_models)
        if class_model.limits.h_dof and class_model.limits.q_dof
    }


def _compute_model_sha256(source: Model | str | Path) -> str:
    """Return the hash of the model's file, or of the file that it would save, or "" if it cannot be saved."""
    if not isinstance(source, Model):
        return compute_sha256(Path(source))
    with tempfile.TemporaryDirectory() as directory:
        with suppress(DiscernaError):
            source.save(Path(directory, "model.discerna"))
        return compute_sha256(Path(directory, "model.discerna"))
