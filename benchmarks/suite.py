"""Balanced error, headline and CPU time of `compare` on the fixed folds of a suite of tables.

    python benchmarks/suite.py SUITE [--checkout PATH] [--tables NAME ...] [--cache DIRECTORY]
    python benchmarks/suite.py SUITE --checkout PATH --commands

SUITE is a directory with MANIFEST.tsv and one Parquet file a table, whose columns are `fold`, `label`,
optionally `group`, and the features. Each fold in turn is the test set of a whole `compare` on the others.
The peers are a random forest and, with --checkout, another version of discerna. With --cache, each finished
fold is kept, so that a run can be resumed. With --commands, the two versions instead take turns to run the
command line on the training set of the first fold, with start-up and all output files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score

import discerna

LARGE_TABLE_ROWS = 400
FOREST_TREES = 300


def run_compare(train, test):
    """Return the predicted labels, the headline's error, and the CPU seconds from the file to the model."""
    with tempfile.TemporaryDirectory() as directory:
        train_path, test_path = Path(directory, "train.parquet"), Path(directory, "test.parquet")
        train.to_parquet(train_path, index=False)
        test.to_parquet(test_path, index=False)
        start = time.process_time()
        result = discerna.compare(train_path, label="label", group=["group"] if "group" in train else [])
        seconds = time.process_time() - start
        return result.model.predict(test_path)["closest"], 1 - result.estimate["balanced_accuracy"], seconds


def run_forest(train, test):
    """Run the peer: one-hot text columns, and probabilities rescaled to equal priors. It has no headline."""
    start = time.process_time()
    X = pd.get_dummies(pd.concat([train, test]).drop(columns=["label", "group"], errors="ignore"))
    X = X.to_numpy(float)
    forest = RandomForestClassifier(FOREST_TREES, random_state=0).fit(X[: len(train)], train["label"])
    seconds = time.process_time() - start
    class_counts = np.unique(train["label"], return_counts=True)[1]
    class_indices = (forest.predict_proba(X[len(train) :]) / class_counts).argmax(axis=1)
    return forest.classes_[class_indices], np.nan, seconds


def run_missing_folds(run, suite, names, directory):
    """Write one JSON file to `directory` for each fold of each table that has none."""
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        table = pd.read_parquet(suite / f"{name}.parquet").astype({"label": str})
        folds = table.pop("fold")
        for fold in sorted(folds.unique()):
            path = directory / f"{name}-{fold}.json"
            if not path.exists():
                test = table[folds == fold]
                predicted, headline, seconds = run(table[folds != fold], test)
                labels = {"expected": list(test["label"]), "predicted": list(map(str, predicted))}
                path.write_text(json.dumps(labels | {"headline": headline, "seconds": seconds}), "utf-8")


def summarize_table(name, directory):
    """Return the balanced error of the pooled predictions, and the mean headline and time of the folds."""
    folds = pd.DataFrame(json.loads(path.read_text("utf-8")) for path in directory.glob(f"{name}-*.json"))
    error = 1 - balanced_accuracy_score(folds["expected"].sum(), folds["predicted"].sum())
    return {"error": error, "headline": folds["headline"].mean(), "seconds": folds["seconds"].mean()}


def print_speedups(ratios, manifest):
    """Print the geometric means of `ratios`, which are indexed by table, for large and small tables."""
    is_large = manifest.loc[ratios.index, "rows"] >= LARGE_TABLE_ROWS
    large, small = np.exp([np.log(ratios[is_large]).mean(), np.log(ratios[~is_large]).mean()])
    print(f"Speed, geometric mean: {large:.2f}x from {LARGE_TABLE_ROWS} rows, {small:.2f}x below")


def print_report(results, manifest):
    """Print `results`, which has a row for each table and the columns (system, measure)."""
    # The blend was designed on every second table of the manifest, from the first.
    is_design = results.index.isin(manifest.index[::2])
    subsets = {"Design half": results[is_design], "Other half": results[~is_design], "All": results}
    means = pd.DataFrame({title: subset.mean() for title, subset in subsets.items()}).T
    print(pd.concat([results, means]).dropna(axis=1, how="all").round(3).to_string())
    current = results["discerna"]
    gaps = current["headline"] - current["error"]
    print(f"Headline minus outer error: mean {gaps.mean():+.3f}, mean absolute {gaps.abs().mean():.3f}")
    if "checkout" in results:
        increases = current["error"] - results["checkout", "error"]
        print(f"Largest increase in error over the checkout: {increases.max():+.3f} ({increases.idxmax()})")
        print_speedups(results["checkout", "seconds"] / current["seconds"], manifest)


def measure_command(source_directory, arguments):
    """Return the CPU seconds of `discerna compare` in a new process that imports `source_directory`."""
    with tempfile.TemporaryDirectory() as directory:
        command = [
            sys.executable,
            "-m",
            "discerna",
            "compare",
            *arguments,
            "--out",
            Path(directory, "results"),
        ]
        environment = os.environ | {"PYTHONPATH": str(source_directory)}
        start = os.times()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        stop = os.times()
    return stop.children_user + stop.children_system - start.children_user - start.children_system


def compare_commands(arguments, names, manifest, directory):
    sources = (arguments.checkout / "src", Path(discerna.__file__).parents[1])
    for source in sources:  # the compilation of bytecode is not timed
        measure_command(source, ["example:iris"])
    ratios = {}
    for name in names:
        table, path = pd.read_parquet(arguments.suite / f"{name}.parquet"), directory / f"{name}.parquet"
        folds = table.pop("fold")
        table[folds != folds.min()].to_parquet(path, index=False)
        flags = ["--label=label", *["--group=group"] * ("group" in table)]
        previous, current = (measure_command(source, [path, *flags]) for source in sources)
        ratios[name] = previous / current
        print(f"{name}: checkout {previous:.1f} s, discerna {current:.1f} s", flush=True)
    print_speedups(pd.Series(ratios), manifest)


def run_suite(arguments, cache):
    manifest = pd.read_csv(arguments.suite / "MANIFEST.tsv", sep="\t", index_col="name")
    manifest = manifest[manifest["task"] == "classification"]
    names = arguments.tables or list(manifest.index)
    if arguments.commands:
        compare_commands(arguments, names, manifest, cache)
        return
    discerna.compare("example:iris")  # imports and compilation are not timed
    run_missing_folds(run_compare, arguments.suite, names, cache / arguments.system)
    if arguments.system != "discerna":
        return
    run_missing_folds(run_forest, arguments.suite, names, cache / "forest")
    systems = ["discerna", "forest"]
    if arguments.checkout:
        command = [sys.executable, __file__, arguments.suite, "--system", "checkout", "--cache", cache]
        environment = os.environ | {"PYTHONPATH": str(arguments.checkout / "src")}
        subprocess.run([*command, "--tables", *names], env=environment, check=True)
        systems.append("checkout")
    tables = {
        system: pd.DataFrame([summarize_table(name, cache / system) for name in names], index=names)
        for system in systems
    }
    print_report(pd.concat(tables, axis=1), manifest)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--commands", action="store_true")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--system", default="discerna", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        run_suite(arguments, arguments.cache or Path(directory))


if __name__ == "__main__":
    main()
