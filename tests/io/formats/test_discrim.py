"""DISCRIM and DISCRYM files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import REFERENCE, load_table

from discerna.core.errors import DiscernaError
from discerna.io.export import export_dataset
from discerna.io.read import read
from discerna.io.schema import Schema


def test_discrim_layouts():
    X, y, _ = load_table("wine")
    discrim, discrym = read(REFERENCE / "wine_discrim.dat"), read(REFERENCE / "wine_discrym.dat")
    assert_array_equal(discrim.X, X)
    assert_array_equal(discrim.codes + 1, y)
    assert discrim.features[:2] == ("Спирт", "Яблочная кислота")
    assert sorted(np.c_[discrym.X, discrym.codes + 1].tolist()) == sorted(np.c_[X, y].tolist())


@pytest.mark.parametrize("layout", ["discrim", "discrym"])
def test_discrim_layouts_are_written(tmp_path, layout):
    original = read(REFERENCE / f"wine_{layout}.dat")
    export_dataset(original, tmp_path / "a.dat", layout)
    written_lines, expected_lines = (
        path.read_text("cp1251").splitlines()
        for path in (tmp_path / "a.dat", REFERENCE / f"wine_{layout}.dat")
    )
    assert written_lines[:-1] == expected_lines[:-1]
    assert_array_equal(read(tmp_path / "a.dat").X, original.X)


def test_discrim_without_groups(tmp_path):
    path = tmp_path / "new.dat"
    path.write_text("4 2\n7 1 2,5 3\n8 1 4,5 6\n")
    with pytest.raises(DiscernaError, match="dat_layout='discrim'"):
        read(path)
    assert read(path, dat_layout="discrim").X.shape == (2, 4)
    assert Schema(("x1", "x2"), has_feature_names=False).read(path).X.tolist() == [[2.5, 3], [4.5, 6]]
