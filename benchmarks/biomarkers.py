"""Simulated studies for `discerna biomarkers`: false discoveries, coverage, the panel's estimate, and speed.

python benchmarks/biomarkers.py markers [N]    10 true markers among 1,000 variables, in several designs
python benchmarks/biomarkers.py panels [N]     the whole command, with and without markers
python benchmarks/biomarkers.py speed          1,000 x 20,000, from a CSV file to the results directory
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import discerna
from discerna.commands.biomarkers.design import Design
from discerna.commands.biomarkers.effects import compute_effects
from discerna.commands.biomarkers.variables import prepare_variables
from discerna.core.dataset import attach_metadata, make_dataset

FEATURE_COUNT = 1000
MARKER_COUNT = 10
BLOCK_SIZE = 10
"""Features come in blocks of this size with a correlation of 0.5. A block has at most one marker."""
LOG_STD = 0.4
EFFECT = 1.2 * LOG_STD


class Scenario(NamedTuple):
    """The class sizes and the complications of a study."""

    sizes: tuple[int, ...] = (30, 30)
    std_ratio: float = 1
    batch_agreement: float | None = None
    """The probability that a specimen is in the half of the batches that goes with its class."""
    batch_count: int = 2
    replicate_count: int = 1
    is_paired: bool = False
    missing_fraction: float = 0
    non_detect_fraction: float = 0


SCENARIOS = {
    "two classes": Scenario(),
    "20 against 60, SD ratio 2": Scenario((60, 20), std_ratio=2),
    "three classes": Scenario((25, 25, 25)),
    "paired": Scenario(is_paired=True),
    "triplicates": Scenario(replicate_count=3),
    "10% missing": Scenario(missing_fraction=0.1),
    "5 against 40": Scenario((40, 5)),
    "15 against 60, 70% non-detects": Scenario((60, 15), non_detect_fraction=0.7),
    "batches, 80:20": Scenario((40, 40), batch_agreement=0.8),
    "batches, 20 against 60, SD ratio 2": Scenario((60, 20), std_ratio=2, batch_agreement=0.7),
    "the same in 12 batches": Scenario((60, 20), std_ratio=2, batch_agreement=0.7, batch_count=12),
}


def simulate_study(scenario, effect, seed, n_features=FEATURE_COUNT):
    """Return amounts, labels, specimens and batches. Every tenth of the first 100 features is a marker."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(scenario.sizes)), scenario.sizes)
    shared = rng.normal(size=(len(y), n_features // BLOCK_SIZE)).repeat(BLOCK_SIZE, axis=1)
    logs = LOG_STD * (rng.normal(size=shared.shape) + shared) / 2**0.5
    logs[y == 1] *= scenario.std_ratio
    logs[y == 1, : MARKER_COUNT * BLOCK_SIZE : BLOCK_SIZE] += effect
    groups = np.arange(len(y)) % (scenario.sizes[0] if scenario.is_paired else len(y))
    if scenario.is_paired:
        logs += LOG_STD * rng.normal(size=logs.shape)[groups]
    batches = None
    if scenario.batch_agreement is not None:
        batches = np.where(rng.random(len(y)) < scenario.batch_agreement, y, 1 - y)
        batches += 2 * rng.integers(scenario.batch_count // 2, size=len(y))
        logs += LOG_STD * rng.normal(size=(scenario.batch_count, n_features))[batches]
    rows = np.arange(len(y)).repeat(scenario.replicate_count)
    logs = logs[rows] + np.random.default_rng(0).uniform(5, 12, n_features)
    if scenario.replicate_count > 1:
        logs += 0.1 * rng.normal(size=logs.shape)
    logs[logs < np.quantile(logs, scenario.non_detect_fraction, axis=0)] = -np.inf
    logs[rng.random(logs.shape) < scenario.missing_fraction] = np.nan
    return np.exp(logs), y[rows], groups[rows], batches


def measure_markers(n_studies):
    """Print the false discovery rate, the power and the coverage of the fold change's interval."""
    marker_mask = np.isin(np.arange(FEATURE_COUNT), np.arange(MARKER_COUNT) * BLOCK_SIZE)
    for name, scenario in SCENARIOS.items():
        records = []
        for seed in range(n_studies):
            X, y, groups, batches = simulate_study(scenario, EFFECT, seed)
            data = attach_metadata(make_dataset(X, y, groups), batches)
            table = compute_effects(Design(data), prepare_variables(data, ()), 0)
            called = table["q_value"].to_numpy() <= 0.05
            truth = np.exp(EFFECT * marker_mask * (table["class"] == "1"))
            covered = (table["fold_change_low"] <= truth) & (truth <= table["fold_change_high"])
            false_fraction = (called & ~marker_mask).sum() / max(called.sum(), 1)
            records.append((false_fraction, called[marker_mask].mean(), covered.mean()))
        fdr, power, coverage = np.mean(records, axis=0)
        error = np.std(records, axis=0)[0] / n_studies**0.5
        print(f"{name}: FDR {fdr:.3f} ± {error:.3f}, power {power:.2f}, coverage {coverage:.3f}", flush=True)


def measure_panels(n_studies):
    """Print how often a panel or Q2 is called real, and compare the estimate with new samples."""
    for name, effect in (("two classes", 0), ("batches, 80:20", 0), ("two classes", EFFECT)):
        scenario, records = SCENARIOS[name], []
        for seed in range(n_studies):
            X, y, groups, batches = simulate_study(scenario, effect, seed)
            result = discerna.biomarkers(X, y, groups=groups, batches=batches, seed=seed, permutations=39)
            X_new, y_new, *_ = simulate_study(Scenario((200, 200)), effect, n_studies + seed)
            truth = (result.model.compute_probabilities(X_new).argmax(axis=1) == y_new).mean()
            panel = result.panel
            records.append(
                {
                    "any marker": result.biomarkers["significant"].any(),
                    "better than chance": panel["better_than_chance"],
                    "Q2 significant": result.oplsda["q2_p_value"] <= 0.05,
                    "size": len(panel["variables"]),
                    "estimate": panel["balanced_accuracy"],
                    "all variables": panel["all_variables_accuracy"],
                    "new samples": truth,
                    "covered": panel["low"] <= truth <= panel["high"],
                }
            )
        means = pd.DataFrame(records).mean().round(3).to_dict()
        print(f"{name}, {MARKER_COUNT if effect else 0} markers: {means}", flush=True)


def measure_speed(path):
    """Print the CPU time and the peak memory of the whole command on the file `path`."""
    start = time.process_time()
    with tempfile.TemporaryDirectory() as directory:
        discerna.biomarkers(path, label="label").save(directory)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{time.process_time() - start:.1f} CPU-seconds, {peak:.2f} GiB")


def write_large_study(path):
    """Write 1,000 x 20,000 in parts, so that the peak memory is that of the analysis."""
    with path.open("w") as stream:
        stream.write(",".join(["label", *(f"m{index}" for index in range(20_000))]) + "\n")
        for seed in range(10):
            X, y, *_ = simulate_study(Scenario((50, 50)), EFFECT, seed, 20_000)
            np.savetxt(stream, np.column_stack([y, X]), "%.5g", ",")


if __name__ == "__main__":
    warnings.simplefilter("ignore", discerna.Notice)
    match sys.argv[1:]:
        case ["markers", *count]:
            measure_markers(int(*count or [200]))
        case ["panels", *count]:
            measure_panels(int(*count or [50]))
        case ["speed"]:
            with tempfile.TemporaryDirectory() as directory:
                write_large_study(Path(directory) / "study.csv")
                measure_speed(Path(directory) / "study.csv")
        case _:
            sys.exit(__doc__)
