"""Reading a large CSV with dialect detection, beside pandas with the dialect specified."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import Measurement, measure_peak_memory, measure_time, print_measurements

import discerna
from discerna.core.events import collect_notices

CASES = {
    "200 MB CSV, 1,000,000 x 20": (1_000_000, 20, ",", "."),
    "200 MB CSV with semicolons and decimal commas": (1_000_000, 20, ";", ","),
    "CSV, 200 x 30,000": (200, 30_000, ",", "."),
}


def write_table(path, n_samples, n_features, separator, decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(5, 10, size=(n_features, n_samples)).round(6)
    names = ["class", *(f"v{j}" for j in range(n_features))]
    table = pa.table([rng.choice(["red", "white", "rose"], n_samples), *values], names)
    sink = pa.BufferOutputStream()
    style = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    pyarrow.csv.write_csv(table, sink, style)
    body = sink.getvalue().to_pybytes().replace(b".", decimal.encode())
    path.write_bytes(separator.join(names).encode() + b"\n" + body)


def compare_with_pandas(title, path, separator, decimal):
    with collect_notices():
        our_cost, data = measure_time(lambda: discerna.read(path, label="class"), repeats=3, timeout=4)
    peer_cost, frame = measure_time(
        lambda: pd.read_csv(path, sep=separator, decimal=decimal), repeats=3, timeout=4
    )
    results_match = (frame.pop("class") == data.y).all() and np.allclose(
        frame.to_numpy(), data.X, rtol=1e-14, atol=0
    )
    yield Measurement(title, "pandas", peer_cost, our_cost, results_match=results_match)
    peer_cost = measure_peak_memory(
        f"import pandas; pandas.read_csv({str(path)!r}, sep={separator!r}, decimal={decimal!r})"
    )
    our_cost = measure_peak_memory(f"import discerna; discerna.read({str(path)!r}, label='class')")
    yield Measurement(
        f"{title}: peak memory",
        "pandas",
        peer_cost,
        our_cost,
        results_match=results_match,
        unit="MB",
    )


def run_benchmarks():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        for title, (n_samples, n_features, separator, decimal) in CASES.items():
            write_table(path, n_samples, n_features, separator, decimal)
            yield from compare_with_pandas(title, path, separator, decimal)


if __name__ == "__main__":
    print_measurements(run_benchmarks())
