import copy
import datetime
import io
import json
import zipfile
from collections import namedtuple
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytest

from discerna import LDA, DiscernaError, load
from discerna.core.messages import Message, Option
from discerna.core.storable import storable
from discerna.persistence.archive import ArchiveFormat, read_archive, write_archive

TEST_FORMAT = ArchiveFormat("record", 3, packages=())


@storable("test.container")
@dataclass(frozen=True)
class Container:
    content: Any

    @cached_property
    def length(self):
        return len(self.content)


class UndeclaredContainer(Container):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "record.zip"


@pytest.fixture
def round_trip(path):
    def write_and_read(value):
        write_archive(path, value, TEST_FORMAT)
        return read_archive(path, TEST_FORMAT)

    return write_and_read


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        2**70,
        -np.inf,
        "сорт \udcff",
        [1, (2.5, "a")],
        {"type": "a", "state": {}, 3: None, (1, 2): 0.5},
        frozendict(a=1),
        np.float32(0.1),
        np.float64(np.inf),
        np.uint64(2**63),
        np.bool_(True),
        np.datetime64("2020-01-02T03:04:05.000000006"),
        datetime.date(2020, 1, 2),
        datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
        Container([Container(1)]),
    ],
    ids=ascii,
)
def test_values_keep_their_type(round_trip, value):
    loaded = round_trip(value)
    assert (type(loaded), loaded) == (type(value), value)


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.array(["a", "сорт"]),
        np.zeros((0, 3), dtype=np.int16),
        np.empty((0, 3), dtype=object),
        np.array([["a", None], [1, 2.5]], dtype=object),
        np.fromiter([(1, "a"), (2, "b")], dtype=object),
    ],
)
def test_arrays_keep_their_shape_and_dtype(round_trip, array):
    np.testing.assert_array_equal(round_trip(array), array, strict=True)


def test_shared_array_is_stored_once(round_trip, path):
    array = np.arange(3.0)
    first, second = round_trip([array, array])
    assert first is second
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["record.json", "arrays/0.npy"]


def test_message_keeps_its_options(round_trip):
    message = Message(t"Set {Option('folds', 'loo')} or {Option('group')}.")
    assert round_trip(np.array([message], dtype=object))[0].parts == message.parts


MIXED_FRAME = pd.DataFrame(
    {
        "float": [0.5, np.nan, np.inf],
        "text": ["a", None, "007"],
        "int": np.array([1, 2, 3], dtype=np.int32),
        "bool": [True, False, True],
        "object_text": pd.Series(["a", "b", "c"], dtype=object),
        "mixed": [1, "", pd.NA],
        "nullable": pd.array([1, None, 3], dtype="Int64"),
        "category": pd.Categorical(["b", None, "a"], ["b", "a", "c"], ordered=True),
        "timestamp": pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
        "zoned": pd.to_datetime(["2020-01-01", None, "2020-01-03"], utc=True),
        7: [1.0, 2.0, 3.0],
    }
)


@pytest.mark.parametrize(
    "frame",
    [
        MIXED_FRAME,
        MIXED_FRAME.iloc[:0],
        MIXED_FRAME.iloc[::-1, :0],
        MIXED_FRAME.set_index("text"),
        MIXED_FRAME.set_index(["int", "object_text"]),
        MIXED_FRAME[["float", "text", "float"]],
        pd.DataFrame(),
    ],
    ids=["mixed", "no rows", "no columns", "text index", "multi-index", "duplicate columns", "empty"],
)
def test_frames_keep_their_labels_and_dtypes(round_trip, frame):
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True)


def test_wide_frame_is_one_array(round_trip, path):
    assert round_trip(pd.DataFrame(np.ones((2, 500)))).shape == (2, 500)
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) == 2


def test_unfitted_estimator_is_stored_by_its_parameters(round_trip):
    assert vars(round_trip(Container(LDA(priors="equal"))).content) == vars(LDA(priors="equal"))


def test_cached_properties_are_not_stored(round_trip):
    container = Container([1, 2])
    assert container.length == 2
    assert vars(round_trip(container)) == {"content": [1, 2]}


@pytest.mark.parametrize("value", [object(), UndeclaredContainer(1), namedtuple("Pair", "a b")(1, 2)])
def test_undeclared_type_is_refused(path, value):
    with pytest.raises(DiscernaError, match=f"{type(value).__name__} is not a storable type"):
        write_archive(path, [value], TEST_FORMAT)
    assert not path.exists()


def test_partly_fitted_estimator_is_refused(path):
    estimator = LDA().fit([[1, 2], [2, 1], [1, 1], [7, 9], [8, 7], [9, 9]], list("aaabbb"))
    del estimator.coef_
    with pytest.raises(DiscernaError, match=r"missing fields \['coef_'\]"):
        write_archive(path, estimator, TEST_FORMAT)


def test_duplicate_type_id_is_refused():
    with pytest.raises(ValueError, match=r"already used by .*Container"):
        storable("test.container")(UndeclaredContainer)


def test_equal_values_give_equal_bytes(path):
    write_archive(path, MIXED_FRAME, TEST_FORMAT)
    expected = path.read_bytes()
    write_archive(path, MIXED_FRAME.copy(), TEST_FORMAT)
    assert path.read_bytes() == expected


def test_members_are_standard_json_and_arrays_without_pickle(path):
    write_archive(path, MIXED_FRAME, TEST_FORMAT)
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("record.json"), parse_constant=pytest.fail)
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()[1:]]
    assert manifest["format"] == 3
    assert {array.dtype.kind for array in arrays} == set("fibM")


def test_archive_of_another_format_is_refused(path):
    write_archive(path, 1, TEST_FORMAT)
    with pytest.raises(DiscernaError, match=r"is not a discerna model: it has no model\.json"):
        load(path)


@pytest.mark.parametrize(
    ("version", "expected"), [(2, r"newer discerna.*Upgrade"), (4, "record format 3.*does not read")]
)
def test_unsupported_version_is_refused(path, version, expected):
    write_archive(path, 1, TEST_FORMAT)
    with pytest.raises(DiscernaError, match=expected):
        read_archive(path, copy.replace(TEST_FORMAT, version=version))
