"""Joining the records of one model on several inputs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from discerna.commands.predict.record import PredictionRecord
from discerna.core.messages import Message

_INPUT_ITEMS = ("Input SHA-256", "Reading options")


def merge_records(records: Mapping[str, PredictionRecord]) -> PredictionRecord:
    """Return one record of all samples. The keys name the inputs, in a column `input` if there are several.

    All records must have the same model, alpha and priors. Specimens are not joined across inputs.
    """
    first = next(iter(records.values()))
    provenance = first.provenance | {"Input": "; ".join(records)}
    if len(records) == 1:
        return replace(first, provenance=provenance)

    def stack_tables(attribute: str) -> pd.DataFrame | None:
        tables = {name: getattr(record, attribute) for name, record in records.items()}
        if all(table is None for table in tables.values()):
            return None
        return pd.concat(tables, names=["input", None]).reset_index(level=0).reset_index(drop=True)

    for item in _INPUT_ITEMS:
        provenance.pop(item, None)
        provenance |= {
            f"{item} of {name}": record.provenance[item]
            for name, record in records.items()
            if item in record.provenance
        }
    provenance["Date"] = max(record.provenance["Date"] for record in records.values())
    parts = list(records.values())
    map_points = [part.map_points for part in parts if part.map_points is not None]
    rejected_offsets = np.cumsum([0, *(len(part.rejected) for part in parts)])
    return replace(
        first,
        verdicts=stack_tables("verdicts"),
        specimens=stack_tables("specimens"),
        rejected=stack_tables("rejected"),
        provenance=provenance,
        notices=[Message(t"{name}: {notice}") for name in records for notice in records[name].notices],
        map_points=np.vstack(map_points) if map_points else None,
        class_distances={
            index: np.hstack([part.class_distances[index] for part in parts])
            for index in first.class_distances
        },
        contributions=[
            replace(item, indices=item.indices + offset)
            for part, offset in zip(parts, rejected_offsets)
            for item in part.contributions
        ],
        input_paths=[path for part in parts for path in part.input_paths],
    )
