"""Files larger than memory: `python benchmarks/bench_scale.py [DIRECTORY] [ROWS]`.

It writes 20,000,000 x 50 in Parquet (4 GB) to a temporary directory, and removes it afterwards.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import Measurement, get_cpu_seconds, measure_peak_memory, print_measurements

N_FEATURES, N_CLASSES, ROW_GROUP_SIZE = 50, 4, 250_000


def write_samples(path, n_samples):
    """Write overlapping normal classes with correlated variables."""
    rng = np.random.default_rng(0)
    mixing = (np.eye(N_FEATURES) + rng.normal(size=(N_FEATURES, N_FEATURES)) / 12).astype(np.float32)
    means = rng.normal(size=(N_FEATURES, N_CLASSES)).astype(np.float32) / 4
    schema = pa.schema([*((f"v{j + 1}", pa.float32()) for j in range(N_FEATURES)), ("y", pa.string())])
    with pq.ParquetWriter(path, schema, use_dictionary=["y"]) as writer:
        for start in range(0, n_samples, ROW_GROUP_SIZE):
            y_encoded = rng.integers(N_CLASSES, size=min(ROW_GROUP_SIZE, n_samples - start))
            columns = mixing @ (
                rng.standard_normal((N_FEATURES, len(y_encoded)), np.float32) + means[:, y_encoded]
            )
            writer.write_table(pa.table([*columns, pa.array(list("abcd")).take(y_encoded)], schema=schema))


def measure_process(code):
    """Return the CPU seconds and the peak MB of a new process that runs `code`."""
    start = get_cpu_seconds()
    memory = measure_peak_memory(code)
    return get_cpu_seconds() - start, memory


def measure_fit(path, output_directory):
    arguments = ["fit", str(path), "--method=lda", "--label=y", "--folds=10", f"--out={output_directory}"]
    return measure_process(f"from discerna.cli import main\nassert main({arguments!r}) == 0")


def compare_with_sklearn(directory):
    """Compare with scikit-learn on a million rows, which fit in memory."""
    path = directory / "million.parquet"
    peer_output, our_output = directory / "peer.json", directory / "discerna.json"
    write_samples(path, 1_000_000)
    peer_time, peer_peak = measure_process(f"""
import json, pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.model_selection import cross_val_score
X = pd.read_parquet({str(path)!r})
y, X = X.pop("y").astype("category").cat.codes, X.to_numpy(float)
accuracy = cross_val_score(LDA(solver="lsqr"), X, y, cv=10, scoring="balanced_accuracy").mean()
json.dump([accuracy, *LDA(solver="lsqr").fit(X, y).means_.ravel()], open({str(peer_output)!r}, "w"))""")
    our_time, our_peak = measure_process(f"""
import json, discerna
validation = discerna.held_out_file(discerna.LDA(), {str(path)!r}, label="y")
values = [validation.balanced_accuracy, *validation.estimator.means_.ravel()]
json.dump(values, open({str(our_output)!r}, "w"))""")
    differences = np.abs(np.subtract(*(json.loads(file.read_text()) for file in (peer_output, our_output))))
    results_match = differences[0] < 1e-3 and differences[1:].max() < 1e-8
    title = "10-fold LDA from Parquet, 1,000,000 x 50"
    yield Measurement(title, "scikit-learn", peer_time, our_time, results_match=results_match)
    yield Measurement(
        f"{title}, memory",
        "scikit-learn",
        peer_peak,
        our_peak,
        results_match=results_match,
        unit="MB",
    )


def run_benchmarks(parent_directory=None, n_samples=20_000_000):
    with tempfile.TemporaryDirectory(dir=parent_directory) as name:
        directory = Path(name)
        yield from compare_with_sklearn(directory)
        write_samples(directory / "big.parquet", n_samples)
        seconds, memory = measure_fit(directory / "big.parquet", directory / "fit")
        title = f"discerna fit, 10-fold LDA on {n_samples:,} x 50 in Parquet ({seconds:.0f} s)"
        yield Measurement(
            title,
            "the matrix as float64",
            8 * n_samples * N_FEATURES / 2**20,
            memory,
            results_match=True,
            unit="MB",
        )


if __name__ == "__main__":
    print_measurements(run_benchmarks(*sys.argv[1:2], *map(int, sys.argv[2:3])))
