"""The CPU time of `predict` on complete rows, beside that of another checkout.

python benchmarks/predict_speed.py CHECKOUT [MODEL_DIRECTORY]

Each version applies the model that its own `compare` selects, and an LDA. Models that are already in
MODEL_DIRECTORY are not fitted again. The versions run alternately, and the shortest time counts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import load_real_datasets

import discerna

ROW_COUNTS = {"wine": 50_000, "glass": 20_000, "olive oil": 3000}
CASES = (*((name, "compare") for name in ROW_COUNTS), ("wine", "lda"))
ROUND_COUNT = 2


def measure_cpu_time(function, call_count):
    """Return the CPU seconds of one call of `function`, from the fastest of three series of `call_count`."""
    return min(timeit.repeat(function, timer=time.process_time, repeat=3, number=call_count)) / call_count


def measure_library(data, method, model_path, csv_path, row_count):
    """Return the seconds for `row_count` rows and for one. Write the model and the rows if absent."""
    if not model_path.exists():
        result = discerna.compare(data) if method == "compare" else discerna.fit(data, method=method)
        result.model.save(model_path)
    rng = np.random.default_rng(0)
    X = data.X[rng.integers(len(data), size=row_count)]
    X *= 1 + 1e-4 * rng.normal(size=X.shape)
    if not csv_path.exists():
        pd.DataFrame(X, columns=data.features).to_csv(csv_path, index=False, float_format="%.6g")
    model = discerna.load(model_path)
    return [measure_cpu_time(lambda: model.predict(X), 1), measure_cpu_time(lambda: model.predict(X[:1]), 30)]


def measure_command(model_path, csv_path):
    """Return the CPU seconds of the whole command, imports included."""
    with tempfile.TemporaryDirectory() as directory:
        arguments = ["predict", model_path, csv_path, "--out", Path(directory) / "verdicts.csv"]
        start = os.times()
        subprocess.run([sys.executable, "-m", "discerna", *arguments], check=True, capture_output=True)
        stop = os.times()
    return stop.children_user + stop.children_system - start.children_user - start.children_system


def measure_version(directory):
    """Return the three times of each case whose data exist, for the version that this process imported."""
    directory.mkdir(parents=True, exist_ok=True)
    times = {}
    for name, method in CASES:
        paths = directory / f"{name}-{method}.discerna", directory / f"{name}.csv"
        for _, data in load_real_datasets(name):
            seconds = [*measure_library(data, method, *paths, ROW_COUNTS[name]), measure_command(*paths)]
            times[f"{name}, {method} | {ROW_COUNTS[name]:,}"] = seconds
    return times


def run_version(checkout, directory):
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    command = [sys.executable, __file__, "--worker", directory]
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def compare_versions(checkout, directory):
    checkouts = {"other": checkout.resolve(), "this": Path(__file__).resolve().parents[1]}
    rounds = [
        [run_version(path, directory / version) for version, path in checkouts.items()]
        for _ in range(ROUND_COUNT)
    ]
    print("| Model | Rows | Array | One row | Command on CSV |\n" + "|---" * 5 + "|")
    for case in rounds[0][0]:
        other, this = 1000 * np.min([[times[case] for times in pair] for pair in rounds], axis=0)
        cells = [f"{ours:,.1f} ms ({ours / theirs:.1f}x)" for ours, theirs in zip(this, other)]
        print(f"| {case} | {' | '.join(cells)} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", discerna.Notice)
    if sys.argv[1] == "--worker":
        print(json.dumps(measure_version(Path(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            compare_versions(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else temporary))
