"""File names that are not valid UTF-8, as archives from Windows leave them on Linux."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from discerna.core.errors import DiscernaError
from discerna.io.options import ReadOptions
from discerna.io.partitions import PartitionedSource
from discerna.io.read import read

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")

NAME, OTHER_NAME = (name.encode("cp1251").decode(errors="surrogateescape") for name in ("белое", "серое"))
FRAME = pd.DataFrame([[1.5, 2.5, 0.25], [3.5, 0.5, 4.75]], columns=["a", "b", "c"])
TEXT_SPECTRUM = "nm,Abs\n400,0.5\n410,0.25\n420,0.75\n"
JCAMP_SPECTRUM = "##TITLE=t\n##XYPOINTS=(XY..XY)\n400, 0.5; 410, 0.25; 420, 0.75\n##END=\n"
WRITERS = {
    ".csv": lambda stream: FRAME.to_csv(stream, index=False),
    ".xlsx": lambda stream: FRAME.to_excel(stream, index=False),
    ".parquet": lambda stream: stream.write(FRAME.to_parquet()),
    ".mat": lambda stream: scipy.io.savemat(stream, {"X": FRAME.to_numpy()}),
}


def assert_encodable(*texts):
    for text in texts:
        assert text.encode(errors="replace").decode() == text


def assert_metadata_encodable(data):
    origin = data.origin
    reasons = [column.reason for column in origin.columns]
    assert_encodable(
        origin.name, *origin.layout, *origin.notices, *reasons, *map(str, data.ids), *data.classes
    )


@pytest.mark.parametrize("suffix", WRITERS)
def test_tables_are_read(tmp_path, suffix):
    path, label_path = tmp_path / f"{NAME}{suffix}", tmp_path / f"{OTHER_NAME}.txt"
    with path.open("wb") as stream:
        WRITERS[suffix](stream)
    label_path.write_text("red\nwhite\n")
    data = read(path, labels=label_path)
    assert_array_equal(data.X, FRAME)
    assert list(data.y) == ["red", "white"]
    assert data.origin.path == str(path)
    assert_metadata_encodable(data)


@pytest.mark.parametrize(("suffix", "content"), [(".txt", TEXT_SPECTRUM), (".jdx", JCAMP_SPECTRUM)])
def test_spectra_keep_distinct_names_and_classes(tmp_path, suffix, content):
    for name in (NAME, OTHER_NAME):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}{suffix}").write_text(content)
    (tmp_path / f"{NAME}.pdf").write_text("skipped")
    directory_data, file_data = read(tmp_path), read(tmp_path / NAME / f"{NAME}{suffix}")
    assert len(set(directory_data.ids)) == len(directory_data.classes) == 2
    for data in (directory_data, file_data):
        assert data.X[0].tolist() == [0.5, 0.25, 0.75]
        assert_metadata_encodable(data)


def test_parquet_partitions_are_read(tmp_path):
    for name in (NAME, OTHER_NAME):
        (tmp_path / f"class={name}").mkdir()
        (tmp_path / f"class={name}" / f"{name}.parquet").write_bytes(FRAME.to_parquet())
    source = PartitionedSource.open(tmp_path, ReadOptions())
    chunks = [
        *source.make_reader().read_chunks(partition, set()) for partition in source.iterate_partitions()
    ]
    assert_array_equal(np.vstack([chunk.X for chunk in chunks]), np.vstack([FRAME, FRAME]))
    assert len({*chunk.classes for chunk in chunks}) == 2


def test_error_messages_are_encodable(tmp_path):
    with pytest.raises(DiscernaError, match="no such file") as exception_info:
        read(tmp_path / f"{NAME}.csv")
    assert_encodable(str(exception_info.value))
