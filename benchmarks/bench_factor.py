"""Maximum-likelihood factor analysis beside R's factanal, and PCA beside scikit-learn."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timing import Measurement, measure_time, print_measurements

import discerna

R_SCRIPT = """
x <- as.matrix(read.table(commandArgs(TRUE)[1]))
seconds <- Inf
for (i in 1:7) {
  seconds <- min(seconds, sum(system.time(fit <- factanal(x, 6))[1:2]))
}
cat(seconds, fit$uniquenesses)
"""


def make_factor_data(n_samples, n_features):
    rng = np.random.default_rng(0)
    common = rng.normal(size=(n_samples, 6)) @ rng.normal(size=(6, n_features))
    return common + rng.normal(size=(n_samples, n_features)) * rng.uniform(1, 3, n_features)


def measure_factor_analysis():
    X = make_factor_data(2000, 100)
    with tempfile.TemporaryDirectory() as directory:
        data_path, script_path = Path(directory) / "x.txt", Path(directory) / "fit.R"
        np.savetxt(data_path, X)
        script_path.write_text(R_SCRIPT)
        process = subprocess.run(
            ["Rscript", script_path, data_path], capture_output=True, text=True, check=True
        )
    peer_time, *uniquenesses = map(float, process.stdout.split())
    discerna.FactorAnalysis(6).fit(X)  # loads the libraries, as starting R did for the peer
    our_time, model = measure_time(lambda: discerna.FactorAnalysis(6, "varimax").fit(X), repeats=7)
    results_match = np.allclose(model.uniquenesses_, uniquenesses, atol=1e-3)
    return Measurement(
        "ML factor analysis, 2,000 x 100, 6 factors",
        "R factanal",
        peer_time,
        our_time,
        results_match=results_match,
    )


def measure_pca(n_samples, n_features):
    from sklearn.decomposition import PCA

    X = make_factor_data(n_samples, n_features)
    peer_time, peer = measure_time(lambda: PCA(6, random_state=0).fit(X))
    our_time, model = measure_time(lambda: discerna.PCA(6).fit(X))
    results_match = np.allclose(model.explained_variance_, peer.explained_variance_)
    return Measurement(
        f"PCA, {n_samples:,} x {n_features:,}, 6 components",
        "scikit-learn",
        peer_time,
        our_time,
        results_match=results_match,
    )


def run_benchmarks():
    yield measure_factor_analysis()
    for shape in ((100, 20_000), (3000, 3000), (20_000, 500), (1_000_000, 20)):
        yield measure_pca(*shape)


if __name__ == "__main__":
    print_measurements(run_benchmarks())
