"""Tests of task execution on a local Dask cluster."""

import socket
import subprocess
import sys

import numpy as np
import pytest
from large_files import force_small_chunks, make_frame, write_table
from sklearn.linear_model import LogisticRegression
from support import make_blobs

import discerna
from discerna import LDA, DiscernaError, held_out, held_out_file
from discerna.cli import main
from discerna.core.events import collect_notices, listen_to_progress, notify
from discerna.model_selection.workers import connect_scheduler, map_tasks

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    """Start two workers whose BLAS has two threads, regardless of the setting of this process."""
    environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), 2)
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": environment}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            silence_logs=50,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local_cluster,
    ):
        yield local_cluster


def run_comparison():
    X, y = make_blobs(240, 12, separation=0.5)
    result = discerna.compare(X, y, methods="lda,plsda,knn", repeats=2, permutations=19)
    permuted_scores = result.permutation_test.permuted_scores
    return result.to_dict(), permuted_scores.tolist(), result.held_out.probabilities.tolist()


def test_results_notices_and_errors_match_local_execution(cluster):
    def compute_products(X, task):
        if task < 0:
            raise DiscernaError("No such task.")
        notify(f"Task {task}.")
        return np.linalg.eigh(X[task:].T @ X[task:])[1][0].tolist(), float(X.ravel() @ X.ravel())

    def run_tasks():
        events = []
        with collect_notices() as notices, listen_to_progress(lambda *event: events.append(event)):
            return map_tasks(compute_products, X, range(16), "Working"), notices, sorted(events)

    X = np.random.default_rng(0).normal(size=(2000, 300))
    expected = _, notices, events = run_tasks()
    with connect_scheduler(cluster.scheduler_address), distributed.get_task_stream() as task_stream:
        assert run_tasks() == expected
        with pytest.raises(DiscernaError, match="No such task"):
            map_tasks(compute_products, X[:9], [0, -1], "Working")
    assert notices == [f"Task {task}." for task in range(16)]
    assert events[-1] == ("Working", 16, 16)
    assert sum(task["key"].startswith("discerna_data") for task in task_stream.data) == 2  # one for each call
    assert len({task["worker"] for task in task_stream.data}) == 2


def test_scikit_learn_estimator_is_refitted_on_the_cluster(cluster):
    def predict():
        metadata = {"sample_weight": np.linspace(1, 2, 60)}
        return held_out(LogisticRegression(), *make_blobs(60, 4), cv=4, metadata=metadata).probabilities

    expected, n_tasks = predict(), cluster.scheduler.n_tasks
    with connect_scheduler(cluster.scheduler_address):
        np.testing.assert_allclose(predict(), expected)
    assert cluster.scheduler.n_tasks - n_tasks >= 8


def test_command_reads_partitions_on_the_cluster(cluster, tmp_path, monkeypatch, capsys):
    force_small_chunks(monkeypatch)
    path = write_table(make_frame(), tmp_path)
    arguments = ["fit", str(path), "--label", "y", "--json", "--overwrite", "--out", str(tmp_path / "out")]
    assert main(arguments) == 0
    expected, n_tasks = capsys.readouterr().out, cluster.scheduler.n_tasks
    assert "read in chunks" in expected
    assert main([*arguments, "--scheduler", cluster.scheduler_address]) == 0
    assert capsys.readouterr().out == expected
    assert cluster.scheduler.n_tasks - n_tasks >= 10


def test_results_match_local_execution_after_a_worker_terminates(cluster, tmp_path, monkeypatch):
    def run_analyses():
        comparison, result = run_comparison(), held_out_file(LDA(), path, label="y")
        return comparison, result.confusion.tolist(), result.brier, result.estimator.coef_.tolist()

    def kill_worker_once(stage, completed, total):
        """Kill the worker that holds the shared data, without informing the scheduler."""
        if completed and total > 2 and not kill_events:
            locations = client.who_has().items()
            address = next(workers[0] for key, workers in locations if key.startswith("discerna_data"))
            nanny = next(nanny for nanny in cluster.workers.values() if nanny.worker_address == address)
            nanny.status = distributed.core.Status.closing_gracefully
            distributed.utils.sync(cluster.loop, nanny.process.process.kill)
            kill_events.append((completed, total))

    force_small_chunks(monkeypatch)
    path, kill_events = write_table(make_frame(), tmp_path, "big.csv"), []
    expected = run_analyses()
    with distributed.Client(cluster) as client:
        n_tasks = cluster.scheduler.n_tasks
        assert run_analyses() == expected
        assert cluster.scheduler.n_tasks > n_tasks
        with listen_to_progress(kill_worker_once):
            assert run_analyses() == expected
        ((completed, total),) = kill_events
        assert completed < total
        assert len(client.nthreads()) == 1


def test_unreachable_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr("discerna.model_selection.dask_backend.CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))  # bound, but not listening
        address = f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"
        with pytest.raises(DiscernaError, match="Cannot reach a Dask scheduler"), connect_scheduler(address):
            pass


def test_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DiscernaError, match=r'pip install "\.\[dask\]"'), connect_scheduler(""):
        pass


def test_local_analysis_does_not_import_dask():
    code = "import sys, discerna; discerna.fit('example:iris'); assert 'dask' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
