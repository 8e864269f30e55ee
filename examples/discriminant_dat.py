"""A discriminant analysis from a DISCRIM .dat file, with covariances, screening and the redundancy test."""

import tempfile
from pathlib import Path

import discerna

with tempfile.TemporaryDirectory() as directory:
    # The layout: variables, samples and group sizes; the samples, group by group; the variables' names.
    wine, path = discerna.read("example:wine"), Path(directory) / "wine.dat"
    rows = [" ".join(f"{value:g}" for value in row).replace(".", ",") for row in wine.X]
    path.write_text("\n".join(["13 178 59 71 48", *rows, *wine.features]), encoding="utf-8")

    result = discerna.discriminant(path)
    print(result)
    for title in (
        "Correlation matrix",
        "Pooled covariance matrix",
        "Canonical functions",
        "Tests of the functions",
        "Single variables",
        "Redundancy, repeated",
    ):
        print(f"\n{title}\n{result.tables[title].to_string(index=False, float_format='{:.4g}'.format)}")

    # Every variable separates the classes by itself, yet several add little to the others.
    print("\nRedundant:", ", ".join(result.redundancy["removed"]))

    # The accuracy with fewer variables. They are selected again in each fold, so the estimate is unbiased.
    reduced = discerna.discriminant(path, select=len(result.redundancy["kept"]))
    print(f"\n{reduced}")
