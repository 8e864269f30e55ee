"""Agglomerative clustering against R's hclust and SciPy."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from scipy.cluster import hierarchy
from scipy.stats import zscore
from support import assert_close, load_reference, load_table, make_blobs

from discerna import Agglomerative, DiscernaError
from discerna.estimators.cluster.linkage import LINKAGES, check_linkage_size

LINEAR_MEMORY_LINKAGES = ("ward", "single", "centroid")


def set_available_memory(monkeypatch, n_bytes):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=n_bytes))


@pytest.mark.parametrize("linkage", LINKAGES)
def test_matches_hclust(linkage):
    expected = load_reference("clustering")["hclust"]["wine_autoscaled"][linkage]
    model = Agglomerative(3, linkage).fit(zscore(load_table("wine")[0], ddof=1))
    assert_close(model.heights_, expected["heights"], 1e-9)
    assert (model.labels_ + 1).tolist() == expected["three_clusters"]


@pytest.mark.parametrize("available_bytes", [0, 2**30])
def test_single_linkage_with_tied_distances_matches_hclust(monkeypatch, available_bytes):
    set_available_memory(monkeypatch, available_bytes)
    expected = load_reference("clustering")["hclust"]["iris"]["single"]
    model = Agglomerative(2, "single").fit(load_table("iris")[0])
    assert_close(model.heights_, expected["heights"], 1e-9)
    assert (model.cut(3) + 1).tolist() == expected["three_clusters"]


@pytest.mark.parametrize("linkage", LINKAGES)
def test_many_features_with_an_offset_match_scipy(linkage):
    X = make_blobs(300, 70)[0]
    X[7] = X[3] + 1e-4
    assert_close(Agglomerative(linkage=linkage).fit(X + 1e6).tree_, hierarchy.linkage(X, linkage))


@pytest.mark.parametrize("linkage", LINEAR_MEMORY_LINKAGES)
@pytest.mark.parametrize("shape", [(2100, 3), (700, 9), (300, 70), (2, 1)])
def test_linear_memory_linkage_matches_scipy(monkeypatch, linkage, shape):
    set_available_memory(monkeypatch, 0)
    X = np.random.default_rng(0).normal(size=shape)
    assert_close(Agglomerative(linkage=linkage).fit(X).tree_, hierarchy.linkage(X, linkage))


@pytest.mark.parametrize("linkage", LINEAR_MEMORY_LINKAGES)
def test_linear_memory_linkage_merges_duplicates_first(monkeypatch, linkage):
    set_available_memory(monkeypatch, 0)
    X = np.random.default_rng(0).integers(5, size=(900, 2)).astype(float)
    model = Agglomerative(25, linkage).fit(X)
    assert hierarchy.is_valid_linkage(model.tree_)
    assert len(set(zip(model.labels_, *X.T))) == 25
    if linkage == "ward":
        assert_close(np.square(model.heights_).sum() / 2, np.square(X - X.mean(axis=0)).sum())


@pytest.mark.parametrize("linkage", LINEAR_MEMORY_LINKAGES)
def test_large_data_do_not_allocate_the_distance_matrix(linkage):
    X = np.random.default_rng(0).normal(size=(6000, 3))
    Agglomerative(linkage=linkage).fit(X)  # Compiles the kernels.
    tracemalloc.start()
    try:
        Agglomerative(linkage=linkage).fit(X)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 500 * len(X)


def test_oversized_problem_raises_and_names_an_alternative(monkeypatch):
    set_available_memory(monkeypatch, 2**30)
    with pytest.raises(DiscernaError, match=r"needs 3\.0 GB.*1\.0 GB are free. Use Ward"):
        Agglomerative(linkage="average").fit(np.arange(20_000.0)[:, None])
    for linkage in LINEAR_MEMORY_LINKAGES:
        check_linkage_size(20_000, 100, linkage)
        with pytest.raises(DiscernaError, match=r"at most 141,421 samples.*k-means"):
            check_linkage_size(1_000_000, 20, linkage)
