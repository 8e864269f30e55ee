"""Kernels compile with and without a writable cache directory, and only when the data need them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import discerna

KERNEL_SOURCE = """
from discerna.numerics.compilation import compile_kernel

@compile_kernel(error_model="numpy")
def divide(a, b):
    return a / b
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_kernel_compiles_and_is_cached_if_a_directory_is_writable(tmp_path, is_writable):
    (tmp_path / "kernels.py").write_text(KERNEL_SOURCE, encoding="utf-8")
    if not is_writable:
        # A file in place of the directory blocks the superuser too, which permissions do not.
        (tmp_path / "__pycache__").touch()
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "InTreeCacheLocator"}
    environment.pop("NUMBA_CACHE_DIR", None)
    code = "from kernels import divide; print(divide(1.0, 0.0), len(divide.signatures))"
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.stdout.split() == ["inf", "1"], process.stderr
    assert bool(list(tmp_path.rglob("*.nbi"))) == is_writable


def test_only_the_shared_decorator_calls_njit():
    paths = Path(discerna.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if "njit" in path.read_text(encoding="utf-8")] == ["compilation.py"]


def test_small_data_do_not_import_numba():
    code = """
import sys
import numpy as np
import discerna

X = np.random.default_rng(0).normal(size=(900, 9))
y = X[:, 0] > 0
discerna.held_out(discerna.KNN(), X, y, cv=10)
discerna.KNN("auto").fit(X, y).predict(X)
discerna.KMeans().fit(X)
discerna.DBSCAN().fit(X)
for linkage in ("ward", "single", "centroid"):
    discerna.Agglomerative(linkage=linkage).fit(X)
discerna.Perceptron(), discerna.Kohonen()
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
