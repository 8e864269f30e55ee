"""The values of training and test samples as one table, and as coordinates against the sample number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.base import SamplePoints
from discerna.commands.common.tables import build_sample_table


def build_score_table(scores: SamplePoints, names: Sequence[str], predictions: SamplePoints) -> pd.DataFrame:
    """Return the predicted class and the `scores` of each test sample, then of each training sample.

    `predictions` are indices of the training classes, and `names` those of the columns of `scores`.
    """
    subsets = [("training", scores.samples, scores.values, predictions.values)]
    if scores.test is not None and predictions.test is not None:
        subsets.insert(0, ("test", scores.test[1], scores.test[0], predictions.test[0]))
    tables = []
    for subset, samples, values, y_predicted in subsets:
        columns = {
            "Set": np.full(len(values), subset),
            "Predicted class": scores.samples.classes[y_predicted],
        }
        tables.append(build_sample_table(samples, columns | dict(zip(names, values.T))))
    table = pd.concat(tables, ignore_index=True)
    return table[
        [name for name in ("Set", "Sample", "Row", "Class", "Predicted class", *names) if name in table]
    ]


def use_row_axis(points: SamplePoints, column: int) -> SamplePoints:
    """Return one `column` of `points`, with the sample number as the second coordinate.

    Test samples from another file are numbered after the training samples.
    """
    row_numbers, test = points.samples.row_numbers, None
    if points.test is not None:
        values, samples = points.test
        offset = row_numbers.max() if np.isin(samples.row_numbers, row_numbers).any() else 0
        test = np.column_stack([values[:, column], offset + samples.row_numbers]), samples
    return SamplePoints(np.column_stack([points.values[:, column], row_numbers]), points.samples, test)
