"""Bruker OPUS files."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import require_dataset

from discerna.core.errors import DiscernaError
from discerna.io.read import read


def write_opus(path, *spectra):
    """Write blocks given as (values, type code, changes to the parameters), the oldest first."""
    blocks = []
    for values, code, changes in spectra:
        y = np.array(values, "<f4")
        parameters = {"DPF": 1, "NPT": y.shape[-1], "FXV": 30.0, "LXV": 10.0, "CSF": 1.0}
        parameters |= {"MNY": float(y.min()), "MXY": float(y.max())} | changes
        parameter_bytes = b"".join(
            struct.pack("<4shhi", key.encode(), 0, 2, value)
            if isinstance(value, int)
            else struct.pack("<4shhd", key.encode(), 1, 4, value)
            for key, value in parameters.items()
        )
        content = y.tobytes()
        if y.ndim == 2:
            content = struct.pack("<6i", 0, len(y), 24, y[0].nbytes, 152, 0)
            for row in y:
                scaled = np.array([row.min(), row.max(), 1]) * parameters["CSF"]
                content += row.tobytes() + struct.pack("<88x3d40x", *scaled)
        blocks += [(code, content), (code | 16, parameter_bytes + b"END" + bytes(5))]
    header, body = struct.pack("<4sd3i", b"\n\n\xfe\xfe", 920622, 24, len(blocks), len(blocks)), b""
    for code, content in blocks:
        header += struct.pack("<3i", code, len(content) // 4, 24 + 12 * len(blocks) + len(body))
        body += content
    path.write_bytes(header + body)
    return path


SINGLE_CHANNEL_BLOCK, ABSORBANCE = ([7, 8, 9], 0x407, {}), 0x100F


DERIVATIVE, SERIES, COMPACT = 1 << 17, 2 << 19, 4 << 19


@pytest.mark.parametrize(
    "spectra",
    [
        [([5, 5, 6], ABSORBANCE, {}), ([2, 4, 8], ABSORBANCE, {"CSF": 0.5, "MNY": 1.0, "MXY": 4.0})],
        [([1, 2, 4], ABSORBANCE, {}), ([1, 1.5, 2], ABSORBANCE | DERIVATIVE, {})],
        [([0, 0, 1, 2, 4], ABSORBANCE | COMPACT, {"NPT": 3})],
        [([1, 2, 4], ABSORBANCE + (32 << 10), {})],
        [([1, 2, 4], 19 << 10 | 15, {})],
        [([1, 2, 4], 10 << 10 | 7, {})],
        [([[2, 4, 8], [2, 6, 8]], ABSORBANCE | SERIES, {"CSF": 0.5})],
    ],
    ids=["latest", "derivative", "compact", "two channels", "arithmetic", "Raman", "series"],
)
def test_opus_result_block_is_chosen(tmp_path, spectra):
    data = read(write_opus(tmp_path / "a.0", SINGLE_CHANNEL_BLOCK, *spectra))
    assert data.X[0].tolist() == [1, 2, 4]
    assert data.axis.tolist() == [30, 20, 10]


@pytest.mark.parametrize(
    ("changes", "message"), [({"DPF": 2}, "stored as integers"), ({"NPT": 9}, "no readable result")]
)
def test_unreadable_opus_result_is_rejected(tmp_path, changes, message):
    path = write_opus(tmp_path / "a.0", SINGLE_CHANNEL_BLOCK, ([1, 2, 4], ABSORBANCE, changes))
    with pytest.raises(DiscernaError, match=message):
        read(path)
    assert read(path, sheet="sm").X.tolist() == [[7, 8, 9]]


def test_opus_blocks():
    path = require_dataset("instrument/opus/BF_lo_01_soil_cal.1")
    data = read(path)
    assert data.X.shape == (1, 1716)
    assert "absorbance" in data.origin.layout[0]
    assert_allclose(data.axis[[0, -1]], [3997.4, 499.7], atol=0.05)
    assert read(path, sheet="rf").X.shape == (1, 1722)
