"""Helpers that exercise chunked reading with small files."""

import numpy as np
import pandas as pd
from support import make_blobs

from discerna.commands import chunked
from discerna.io import partitions, table_loader


def force_small_chunks(monkeypatch):
    """Read every file in chunks of a few hundred samples."""
    monkeypatch.setattr(chunked, "MAX_IN_MEMORY_CELLS", 0)
    monkeypatch.setattr(partitions, "PARTITION_CELLS", 4000)
    monkeypatch.setattr(table_loader, "CHUNK_CELLS", 2000)


def make_frame(n_samples=3000, n_features=6, n_classes=3, separation=0.6):
    """Return overlapping classes in descending order, so that the first class appears in the last chunks."""
    X, y = make_blobs(n_samples, n_features, n_classes, separation=separation)
    table = pd.DataFrame(X, columns=[f"v{index}" for index in range(n_features)])
    table["y"] = [f"class {label}" for label in y]
    return table.sort_values("y", ascending=False, kind="stable", ignore_index=True)


def make_collinear_frame(n_samples):
    """Return two classes and three features that share a large factor, so that a median imputes poorly."""
    rng = np.random.default_rng(0)
    y = np.arange(n_samples) % 2
    X = 5 * rng.normal(size=(n_samples, 1)) + rng.normal(0, 0.3, (n_samples, 3)) + np.outer(y, [2, 0, 0])
    return pd.DataFrame(X, columns=["v0", "v1", "v2"]).assign(y=np.array(["a", "b"])[y])


def write_table(table, directory, name="big.parquet"):
    """Write the table as CSV or Parquet, according to the suffix of `name`, and return the path."""
    path = directory / name
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path, row_group_size=350)
    return path


def get_features(table):
    """Return the feature columns of a table from `make_frame`."""
    return table.filter(regex=r"^v\d").to_numpy()
