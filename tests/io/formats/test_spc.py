"""Galactic SPC files."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from discerna.core.errors import DiscernaError
from discerna.io.read import read

AXIS = np.linspace(1100, 1300, 41)


def test_spc_written_by_another_library(tmp_path):
    spc_io = pytest.importorskip("spc_io")
    values = np.random.default_rng(0).random((3, 41)).astype(np.float32)
    file = spc_io.SPC(xarray=AXIS**2)
    for z, row in enumerate(values):
        file.add_subfile(yarray=row, z=z)
    (tmp_path / "a.spc").write_bytes(file.to_spc_raw().to_bytes())
    data = read(tmp_path / "a.spc")
    assert_array_equal(data.X, values)
    assert_allclose(data.axis, AXIS**2)


def test_spc_of_short_integers_takes_the_main_exponent(tmp_path):
    header = struct.pack("<BBBbIddI", 1, 0x4B, 0, 15, 3, 10, 30, 1).ljust(512 + 32, b"\0")
    (tmp_path / "a.spc").write_bytes(header + struct.pack("<3h", 2, -4, 7))
    assert read(tmp_path / "a.spc").X.tolist() == [[1, -2, 3.5]]


@pytest.mark.parametrize("directory_order", [(2, 1), ()])
def test_spc_follows_its_directory(tmp_path, directory_order):
    subfiles = [[1, 2, 3], [4, 5, 6], [7, 8, 10]]
    body = b"".join(struct.pack("<xb14xI12x3f3i", 32, 3, 10, 20, 30, *y) for y in subfiles)
    directory_offset = 512 + len(body) if directory_order else 0
    header = struct.pack("<BBBbIddI", 0xC4, 0x4B, 0, 0, directory_offset, 10, 30, 2)
    directory = b"".join(struct.pack("<IIf", 512 + 56 * index, 56, 0) for index in directory_order)
    (tmp_path / "a.spc").write_bytes(header.ljust(512, b"\0") + body + directory)
    assert read(tmp_path / "a.spc").X.tolist() == [subfiles[index] for index in directory_order or (0, 1)]


def test_old_spc_with_floats_is_rejected(tmp_path):
    header = struct.pack("<BBhfff", 0, 0x4D, -128, 3, 10, 30).ljust(256, b"\0")
    (tmp_path / "a.spc").write_bytes(header + struct.pack("<3f", 1, 2, 4))
    with pytest.raises(DiscernaError, match="floating-point values"):
        read(tmp_path / "a.spc")
