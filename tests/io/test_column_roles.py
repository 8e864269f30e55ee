"""The roles of columns, and the options that override them or correct cells."""

import dataclasses
import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from discerna.core.errors import DiscernaError
from discerna.core.messages import Option
from discerna.io import table_loader
from discerna.io.examples import EXAMPLES
from discerna.io.formats import delimited, parquet
from discerna.io.options import ReadOptions
from discerna.io.partitions import PartitionedSource
from discerna.io.read import read
from discerna.io.schema import Schema

RNG = np.random.default_rng(0)
BASE_COLUMNS = {"class": np.repeat(list("abc"), 10), "fat": RNG.normal(3, 1, 30), "ash": RNG.normal(size=30)}


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "a.csv"
        path.write_text(content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False))
        return read(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("k", np.arange(30) + 101),
        ("k", np.tile(np.arange(10), 3)),
        ("k", RNG.permutation(30)),
        ("k", np.cumsum(RNG.integers(1, 9, 30))),
        ("k", np.repeat(np.arange(15), 2)),
        ("k", np.repeat([10, 30, 20], 10)),
        ("k", np.repeat([0.5, 0.5, 1.5], 10)),
        ("k", np.full(30, 2.5)),
        ("k", np.full(30, np.nan)),
        ("k", [f"{value:04}" for value in RNG.integers(999, size=30)]),
        ("k", pd.date_range("2024-01-01", periods=30).strftime("%d.%m.%Y")),
        ("Operator", RNG.choice(["north", "south"], 30)),
        ("k", [f"{value:.1f} cm" for value in RNG.random(30)]),
        ("PatientID", RNG.integers(10**6, size=30)[::2].repeat(2)),
        ("Batch No.", RNG.integers(4, size=30)),
        ("Date", 20240100 + RNG.integers(1, 28, 30)),
    ],
)
def test_metadata_columns_are_dropped_with_a_notice(read_content, name, values):
    data = read_content({name: values, **BASE_COLUMNS})
    assert data.features == ("fat", "ash")
    assert any(f"{name} (" in notice for notice in data.origin.notices)


@pytest.mark.parametrize("name", ["Kovats index", "Acid", "NO", "count", "Na", "time"])
def test_integer_measurements_are_features(read_content, name):
    assert name in read_content({name: RNG.integers(500, size=30), **BASE_COLUMNS}).features


def test_only_feature_is_kept_even_if_it_encodes_the_label(read_content):
    assert read_content("x,class\n2,a\n2,a\n5,b\n5,b\n").X.ravel().tolist() == [2, 2, 5, 5]


def test_use_and_drop_accept_names_numbers_and_ranges(read_content):
    columns = {"k": np.arange(30), **BASE_COLUMNS, "site": ["North", "south ", "north"] * 10}
    data = read_content(columns, label=2, use=["k", "site"], drop="ASH")
    assert data.features == ("k", "fat", "site=North", "site=south")
    assert data.X[:3, 2:].tolist() == [[1, 0], [0, 1], [1, 0]]
    assert read_content(columns, drop="1-3").features == ("ash",)
    with pytest.raises(DiscernaError, match=r"no column 'kind' for label=. The columns are k, class"):
        read_content(columns, label="kind")


def test_ids_and_labels_are_not_parsed_as_numbers(read_content):
    data = read_content("id,class,x\n007,NA,1.5\n008,None,2.5\n1e3,NA,3.5\n")
    assert list(data.ids) == ["007", "008", "1e3"]
    assert list(data.y) == ["NA", "None", "NA"]


def test_na_label_is_missing_if_numeric_columns_use_na(read_content):
    content = "class,x\nEU,1.5\nNA,2.5\nEU,NA\nAS,3.5\n"
    assert list(read_content(content).y) == ["EU", None, "EU", "AS"]
    assert list(read_content(content, missing="").y) == ["EU", "NA", "EU", "AS"]


def test_class_spellings_are_merged(read_content):
    data = read_content("class,x\nRed,1.5\n red ,2.5\nRed,3.5\n10,1\n2.0,2\n2,7\n,4\n")
    assert data.describe()["classes"] == {"2": 2, "10": 1, "Red": 3}
    assert data.codes[-1] == -1


def test_groups_from_columns_and_patterns(read_content):
    columns = {"id": [f"m{i // 3}_{i % 3}" for i in range(30)], "day": np.arange(30) % 2, **BASE_COLUMNS}
    assert list(read_content(columns, group_pattern="(.*)_").groups[:4]) == ["m0", "m0", "m0", "m1"]
    assert len(set(read_content(columns, group=["class", "day"]).groups)) == 6
    assert len(read_content(columns, label_pattern=r"\d$").classes) == 3
    with pytest.raises(DiscernaError, match="does not match the name 'm0_0' in row 1"):
        read_content(columns, group_pattern="-")


def test_exclusions_are_recorded(read_content):
    columns = {"id": [f"s{i}" for i in range(30)], **BASE_COLUMNS, "fat": ["wrong", *BASE_COLUMNS["fat"][1:]]}
    data = read_content(columns, exclude_rows=["1,3-4", "S9"], exclude_classes="C")
    assert data.row_numbers.tolist() == [2, 5, 6, 7, 8, 9, *range(11, 21)]
    assert list(data.classes) == ["a", "b"]
    assert "4 rows as asked: 1, 3, 4, 10" in data.origin.layout[-2]
    assert "class C" in data.origin.layout[-1]
    for options in ({"exclude_rows": 31}, {"exclude_rows": "s99"}, {"exclude_classes": "QC"}):
        with pytest.raises(DiscernaError, match=r"not within|not a sample|no class"):
            read_content(BASE_COLUMNS, **options)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"below_limit": "half"}, 0.05),
        ({"below_limit": "limit"}, 0.1),
        ({"below_limit": "zero"}, 0),
        ({"below_limit": "gap"}, np.nan),
        ({"edit": "1:fat=0,07"}, 0.07),
        ({"missing": "<0,1"}, np.nan),
    ],
)
def test_censored_value_is_substituted(read_content, options, value):
    content = "id;fat\ns1;<0,1\ns2;3,25\n"
    with pytest.raises(DiscernaError, match=r"row 1 .* 'fat' holds '<0,1'.*below_limit="):
        read_content(content)
    assert_array_equal(read_content(content, **options).X.ravel(), [value, 3.25])


def test_mostly_censored_column_is_not_dropped_as_text(read_content):
    with pytest.raises(DiscernaError, match="detection limit"):
        read_content({**BASE_COLUMNS, "Pb": ["n.d."] * 28 + [0.2, 0.3]})


@pytest.mark.parametrize(("header", "edit"), [("id,fat,ash", "2:2=VALUE"), ("id,fat,2", "2:fat=VALUE")])
def test_invalid_cell_error_ends_with_a_working_edit(read_content, header, edit):
    content = f"{header}\ns1,1.5,2.5\ns2,oops,3.5\ns3,2.5,4.5\n"
    with pytest.raises(DiscernaError, match=r"a\.csv: In row 2") as exception_info:
        read_content(content)
    assert exception_info.value.parameters == ("missing", "drop", "edit")
    assert exception_info.value.message.parts[-2:] == (Option("edit", edit), ".")
    assert read_content(content, edit=edit.replace("VALUE", "7.5")).X[1].tolist() == [7.5, 3.5]


def test_notices_keep_their_option_references(read_content):
    [notice] = read_content({"k": np.arange(30), **BASE_COLUMNS}, label="class").origin.notices
    assert Option("use") in notice.parts


def test_read_has_a_keyword_for_each_option():
    source, *keywords = inspect.signature(read).parameters.values()
    assert source.name == "source"
    assert {keyword.name: keyword.default for keyword in keywords} == dataclasses.asdict(ReadOptions())


def test_missing_values_are_counted(read_content):
    data = read_content("a,b\n1.5,-999\n,2.5\n#N/A,3.5\n4.5,1\n", missing=-999)
    assert [column.missing_count for column in data.origin.columns] == [2, 1]
    assert "3 cells in 3 rows" in data.origin.notices[-1]


def test_response(read_content):
    data = read_content(BASE_COLUMNS, response="fat")
    assert data.features == ("ash",)
    assert data.target.tolist() == BASE_COLUMNS["fat"].tolist()
    with pytest.raises(DiscernaError, match="holds text"):
        read_content(BASE_COLUMNS, response="class")


@pytest.mark.parametrize(
    "labels", ["sample;kind\ns3;b\nS1;a\ns2;a\n", "s3,b\ns1,a\ns2,a\n", "a\na\nb\n", "kind\na\na\nb\n"]
)
def test_label_file_is_joined(read_content, tmp_path, labels):
    (tmp_path / "labels.csv").write_text(labels)
    data = read_content("id,x\ns1,1.5\ns2,2.5\ns3,3.5\n", labels=tmp_path / "labels.csv")
    assert list(data.y) == ["a", "a", "b"]
    assert data.features == ("x",)


@pytest.mark.parametrize(
    "labels",
    ["a\nb\n", "id,kind\nt1,a\nt2,a\nt3,b\n", "id,kind\ns1,a\ns2,a\ns3,b\ns1,b\n", "t1,a\nt2,a\nt3,b\n"],
)
def test_mismatched_label_file_is_rejected(read_content, tmp_path, labels):
    (tmp_path / "labels.csv").write_text(labels)
    with pytest.raises(DiscernaError, match=r"labels\.csv"):
        read_content("id,x\ns1,1.5\ns2,2.5\ns3,3.5\n", labels=tmp_path / "labels.csv")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_concatenated_chunks_equal_the_in_memory_dataset(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 500)
    monkeypatch.setattr(table_loader, "CHUNK_CELLS", 500)
    frame = pd.DataFrame(
        {"k": np.arange(1500), "class": np.repeat(["a", "b", "B"], 500), "x": RNG.random(1500)}
    )
    frame = frame.assign(copy=np.repeat([0, 1, 1], 500), late=np.r_[np.zeros(1490), RNG.random(10)], same=1)
    path = tmp_path / f"a.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)
    expected = read(path, exclude_rows="1400", edit="1300:x=9", label_case="merge")
    source = PartitionedSource.open(
        path, ReadOptions(exclude_rows=("1400",), edit=("1300:x=9",), label_case="merge")
    )
    chunks = [
        chunk
        for partition in source.iterate_partitions()
        for chunk in source.make_reader().read_chunks(partition, set())
    ]
    assert len(chunks) > 3
    assert {chunk.features for chunk in chunks} == {expected.features} == {("x", "late")}
    for name in ("X", "row_numbers", "ids", "y"):
        assert_array_equal(
            np.concatenate([getattr(chunk, name) for chunk in chunks]), getattr(expected, name)
        )


def test_examples():
    expected_shapes = [(150, 4, 3), (178, 13, 3), (569, 30, 2), (1797, 64, 10), (442, 10, 0), (120, 350, 3)]
    datasets = {name: read(f"example:{name}") for name in EXAMPLES}
    assert [(*data.X.shape, len(data.classes)) for data in datasets.values()] == expected_shapes
    assert datasets["diabetes"].target[0] == 151
    assert len(set(datasets["simulated-spectra"].groups)) == 60
    with pytest.raises(DiscernaError, match="Choose from: iris"):
        read("example:roses")


def format_labeled_rows(labels):
    return "x,class\n" + "".join(f"{index**2 / 7:.3f},{label}\n" for index, label in enumerate(labels))


@pytest.mark.parametrize("labels", [["AA"] * 60 + ["Aa"] * 4, ["Oil", "oil", "fat"] * 5])
def test_frequent_spellings_that_differ_in_case_need_a_decision(read_content, labels):
    content = format_labeled_rows(labels)
    with pytest.raises(DiscernaError, match="differ only in letter case"):
        read_content(content)
    assert read_content(content, label_case="keep").y.tolist() == labels
    assert len(read_content(content, label_case="merge").classes) == len(set(labels)) - 1


def test_a_stray_spelling_is_merged(read_content):
    assert read_content(format_labeled_rows(["oil", "fat"] * 9 + ["Oil"])).classes.tolist() == ["fat", "oil"]


def test_kept_letter_case_applies_to_exclusions_and_new_samples(read_content, tmp_path):
    content = format_labeled_rows(["AA", "Aa", "aa"] * 3)
    data = read_content(content, label_case="keep", exclude_classes="AA")
    assert data.classes.tolist() == ["Aa", "aa"]
    assert Schema.from_dataset(data).read(tmp_path / "a.csv").y.tolist() == ["AA", "Aa", "aa"] * 3
