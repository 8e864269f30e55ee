"""The layouts, dialects and number formats of text files, workbooks and Parquet files."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from discerna.core import limits
from discerna.core.errors import DiscernaError
from discerna.io.cells import NumberFormat, parse_number, parse_numbers
from discerna.io.formats import delimited, delimited_compiled
from discerna.io.labeled_matrix import read_matrix
from discerna.io.options import ReadOptions
from discerna.io.read import list_sheets, read, read_cells

X = np.random.default_rng(0).normal([3, 4000, 0], [1, 900, 3], (12, 3)).round(2)
IDS = [f"s{row}" for row in range(12)]
LABELS = ["белое", "красное", "розовое"] * 4
HEADER = ["id", "fat", "mass", "delta", "class"]
ROWS = [[name, *values, label] for name, values, label in zip(IDS, X.tolist(), LABELS)]


def format_csv(rows=None, separator=",", decimal=".", end="\n", **csv_options):
    stream = io.StringIO()
    rows = [
        [str(cell).replace(".", decimal) if type(cell) is float else cell for cell in row]
        for row in rows or [HEADER, *ROWS]
    ]
    csv.writer(stream, delimiter=separator, lineterminator=end, **csv_options).writerows(rows)
    return stream.getvalue()


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, file_encoding="utf-8", **options):
        path = tmp_path / "мои данные (2).csv"
        path.write_bytes(content.encode(file_encoding))
        return read(path, **options)

    return write_and_read


def assert_matches_original(data):
    assert_array_equal(data.X, X)
    assert [name.lower() for name in data.features] == HEADER[1:4]
    assert list(data.y) == LABELS
    assert list(data.ids) == IDS
    assert list(data.row_numbers) == list(range(1, 13))


LAYOUTS = {
    "title": [["Milk samples, spring 2024"], [], HEADER, *ROWS],
    "settings": [["Operator:", "Ann"], ["Runs:", 12], [], HEADER, *ROWS],
    "units": [HEADER, ["", "%", "mg", "‰", ""], *ROWS],
    "dashes for units": [HEADER, ["", "-", "-", "-", ""], *ROWS],
    "headings above": [["", "Chemistry", "", "Isotopes", ""], HEADER, *ROWS],
    "label named above": [["id", "", "", "", "class"], ["", *HEADER[1:4], ""], *ROWS],
    "column numbers": [HEADER, [1, 2, 3, 4, 5], *ROWS],
    "empty rows": [HEADER, *ROWS[:3], [], [""] * 5, *ROWS[3:], [], []],
    "comments": [
        ["# made by the lab"],
        HEADER,
        *ROWS[:5],
        ["# lunch"],
        *ROWS[5:],
        ["Checked by the supervisor"],
    ],
    "header again": [HEADER, *ROWS[:6], HEADER, *ROWS[6:]],
    "totals": [HEADER, *ROWS, ["Mean", *X.mean(0).tolist(), ""], ["SD", *X.std(0).tolist(), ""]],
    "empty edges": [["", *row, ""] for row in [HEADER, *ROWS]],
    "capitals and spaces": [[f" {name.upper()} " for name in HEADER], *ROWS],
    "samples in columns": [list(column) for column in zip(HEADER, *ROWS)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dialect", [(",", "."), (";", ","), ("\t", ","), (",", ",")])
def test_text_layout_is_detected(read_content, layout, dialect):
    assert_matches_original(read_content(format_csv(LAYOUTS[layout], *dialect), label="class"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_workbook_layout_is_detected(tmp_path, layout):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the samples"])
    sheet = workbook.create_sheet("Данные")
    for row_number, row in enumerate(LAYOUTS[layout], start=3):
        for column_number, cell in enumerate(row, start=2):
            sheet.cell(row_number, column_number, cell if cell != "" else None)
    workbook.save(tmp_path / "a.xlsx")
    assert_matches_original(read(tmp_path / "a.xlsx"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1251"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(read_content, encoding, end):
    assert_matches_original(read_content(format_csv(end=end), encoding))


@pytest.mark.parametrize(
    "content",
    [
        format_csv(separator=" ", decimal=","),
        format_csv(separator="|").rstrip(),
        format_csv().replace(",", ", "),
        format_csv().replace(",", "   "),
        format_csv(separator="\t").replace("\t", "\t\t", 7),
        format_csv(quoting=csv.QUOTE_ALL),
        format_csv(quoting=csv.QUOTE_NONNUMERIC, separator=" "),
        "sep=;\n" + format_csv(separator=";"),
        "# " + format_csv(separator=" "),
        format_csv([HEADER[1:], *ROWS], " "),
        format_csv().replace("-", "−"),
    ],
)
def test_dialects(read_content, content):
    assert_matches_original(read_content(content))


def test_cells_and_line_numbers_are_independent_of_block_size(read_content, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 40)
    rows = [[*row, 'said "ok",\nthen left' if row[0] == "s5" else ""] for row in ROWS]
    assert_matches_original(read_content(format_csv([[*HEADER, "note"], *rows])))
    with pytest.raises(DiscernaError, match=r"row 12 \(line 13\), column 'fat' holds 'oops'"):
        read_content(format_csv([HEADER, *ROWS[:-1], ["s11", "oops", 1.5, 2.5, "белое"]]))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_non_ascii_text_is_decoded(read_content, encoding):
    class_name = "懒敢烽泵懒敢烽泵懒敢" if encoding == "utf-8" else "rosé"
    data = read_content(f"class,T °C\nCafé,1.5\n{class_name},2.5\nCafé,3.5\n", encoding)
    assert set(data.classes) == {"Café", class_name}
    assert data.features == ("T °C",)


def test_one_row_with_a_decimal_comma(read_content):
    data = read_content("id;fat\ns1;3,25")
    assert data.X.tolist() == [[3.25]]
    assert list(data.ids) == ["s1"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("a,a,a", ("a", "a (2)", "a (3)")),
        ("a,a (2),a", ("a", "a (2)", "a (3)")),
        ("a,a,a (2)", ("a", "a (2)", "a (2) (2)")),
    ],
)
def test_duplicate_names_become_unique(read_content, header, expected):
    data = read_content(f"{header}\n1.5,2.5,0.5\n3.5,0.1,4.5\n2.2,7.1,0.3\n")
    assert data.features == expected


def test_no_header(read_content):
    data = read_content(format_csv([row[1:] for row in ROWS]), label=4)
    assert_array_equal(data.X, X)
    assert not data.has_feature_names
    assert list(data.y) == LABELS


def test_first_sample_with_missing_values_is_kept(read_content):
    for header in ([HEADER], []):
        data = read_content(format_csv([*header, ["s0", "NA", "", "n/a", "белое"], *ROWS[1:]]), label=5)
        assert len(data) == 12
        assert np.isnan(data.X[0]).all()


@pytest.mark.parametrize(
    "axis", [[1000, 1002, 1004], [4000.5, 3000.25, 2000.0, 1000.0], list(range(400, 440))]
)
@pytest.mark.parametrize("id_header", [[], ["sample"]])
def test_monotonic_numeric_header_is_an_axis(read_content, axis, id_header):
    values = np.random.default_rng(1).random((6, len(axis))).round(4)
    rows = [[f"s{index}", *row] if id_header else row for index, row in enumerate(values.tolist())]
    data = read_content(format_csv([id_header + axis, *rows]))
    assert_array_equal(data.X, values)
    assert data.axis.tolist() == axis


def test_column_numbers_are_not_an_axis(read_content):
    data = read_content(pd.DataFrame(X).to_csv())
    assert_array_equal(data.X, X)
    assert data.axis is None
    assert data.features == ("0", "1", "2")


def test_evenly_spaced_first_column_requires_samples_in(read_content):
    t = np.arange(50) / 10
    content = pd.DataFrame({"t": t, "a": np.sin(t), "b": np.cos(t), "c": t**2}).to_csv(index=False)
    with pytest.raises(DiscernaError, match="samples_in='columns'"):
        read_content(content)
    assert read_content(content, samples_in="columns").X.shape == (3, 50)
    assert read_content(content, response="c").X.shape == (50, 3)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\n1,234;2\n2,345;3\n", {}, [1.234, 2.345]),
        ('a,b\n"1,234.5",2\n"2,345",3\n', {}, [1234.5, 2345]),
        ("a;b\n1.234,5;2\n2 345,5;3\n", {}, [1234.5, 2345.5]),
        ("a\tb\n1,234\t2\n2,345\t3\n", {"decimal": "point"}, [1234, 2345]),
        ("a\tb\n1,234\t2\n2,345\t3\n", {"decimal": "comma"}, [1.234, 2.345]),
        ("a;b\n3,25;2,5\n3.5;3\n", {}, [3.25, 3.5]),
        ("a b\n1.5D+02 2\n.5 3\n", {}, [150, 0.5]),
    ],
)
def test_decimal_marks_and_thousands_separators(read_content, content, options, expected):
    assert read_content(content, **options).X[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\n1,234\t2\n2,345\t3\n", "decimal='comma'"),
        ("a;b\n3,25;2,5\n1.234;3,5\n", "decimal='comma'"),
        ("fat,mass,class\n3,25,4,5,a\n3,5,4,75,b\n", "3 names, but the rows have 5 cells"),
        (format_csv() + "s12,1.5\n", "Line 14 has 2 cells"),
        (format_csv() + "s12,1.5,2,3,белое,4\n", "Line 14 has 6 cells"),
        (format_csv().replace("s3", '"s3'), "Line 5 opens a quotation mark"),
        (format_csv().replace(str(X[2, 0]), "inf"), "row 3 .* holds 'inf'"),
        ("name;fat\ns1;oops\ns2;3,25\n", "row 1 .* holds 'oops'"),
        ("fat;ash\nlow;2,5\n1,5;3,25\n2;3\n", "row 1 .* holds 'low'"),
        ("who;fat\nAnn;oops\nBob;3,25\nCy;2\n", "holds 'oops'"),
        ("a,b,c\noops,1,x\n1,2,y\n2,3,x\n", "row 1 .* holds 'oops'"),
        ("", "empty"),
        ("\n\n", "empty"),
        ("id,fat\n", "no rows of numbers"),
    ],
)
def test_errors_name_the_file_and_the_cause(read_content, content, message):
    with pytest.raises(DiscernaError, match=f"мои данные.*{message}"):
        read_content(content)


@pytest.mark.parametrize(
    "number_format", [NumberFormat("."), NumberFormat(","), NumberFormat(",", True), NumberFormat(".", True)]
)
def test_vectorized_parser_matches_scalar_parser(number_format):
    rng = np.random.default_rng(0)
    fragments = ["1", "234", "0", ".", ",", "-", "+", "e", "e-", " ", "NA", "inf", "nan", "x", "5"]
    cells = ["".join(rng.choice(fragments, rng.integers(5))) for _ in range(3000)]
    expected = [parse_number(cell, number_format) for cell in cells]
    assert_array_equal(parse_numbers(pa.array(cells), number_format), expected)
    assert_array_equal(
        [parse_numbers(pa.array([cell]), number_format)[0] for cell in cells[:400]], expected[:400]
    )


@pytest.mark.parametrize("decimal", ".,")
def test_compiled_parser_is_exact_or_abstains(decimal):
    rng = np.random.default_rng(0)
    fragments = ["1", "234", "0", ".", "-", "+", "e", "E-", " ", "x", "9" * 9]
    numbers = (rng.normal(size=3000) * 10.0 ** rng.integers(-5, 12, 3000)).tolist()
    cells = [*map(repr, numbers), *(f"{number:.4e}" for number in numbers), "9007199254740993", "1e400"]
    cells += ["".join(rng.choice(fragments, rng.integers(6))) for _ in range(3000)]
    data = np.frombuffer((";".join(cells) + "\n").replace(".", decimal).encode(), np.uint8)
    _, _, values = delimited_compiled.split_cells(data, ord(";"), ord(decimal))
    converted_mask = ~np.isnan(values)
    assert converted_mask[:6000].mean() > 0.98
    assert values[converted_mask].tolist() == [float(cell) for cell in np.array(cells)[converted_mask]]


def test_compiled_parser_gives_the_same_table(read_content, monkeypatch):
    rows = [*ROWS * 3, ["s12", "NA", "1 234.5", "<0.2", "белое"], *ROWS, [], *ROWS]
    content = format_csv([HEADER, *rows])
    expected = read_content(content, below_limit="half")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(delimited, "MIN_COMPILED_BYTES", 0)
    data = read_content(content, below_limit="half")
    assert_array_equal(data.X, expected.X)
    assert_array_equal(data.X[36], [np.nan, 1234.5, 0.1])
    assert (list(data.ids), list(data.y)) == (list(expected.ids), list(expected.y))


def test_numbers_are_read_exactly(read_content):
    values = np.random.default_rng(0).normal(size=(30, 2)) * [1, 1e-4]
    assert_array_equal(read_content(pd.DataFrame(values, columns=["a", "b"]).to_csv(index=False)).X, values)


def test_header_option(read_content):
    content = "2019,2021,2020\n2018,2022,2020\n2021,2019,2023\n"
    assert len(read_content(content)) == 3
    assert read_content(content, header=1).features == ("2019", "2021", "2020")


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_sheet_selection(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(ROWS[:6], columns=HEADER).to_excel(writer, sheet_name="test", index=False)
        pd.DataFrame(ROWS, columns=HEADER).to_excel(writer, sheet_name="train", index=False)
    with pytest.raises(DiscernaError, match=r"train, test. Choose one with sheet="):
        read(path)
    assert_matches_original(read(path, sheet="Train"))
    assert_matches_original(read(f"{path}#train"))
    assert len(read(path, sheet=1)) == 6
    assert list_sheets(path) == ["test", "train"]


def test_merged_classes_and_numbers_as_text(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["class", "fat"], ["a", 1.234], [None, "2,5"], ["b", 3.5], [None, 4.5]]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.active.merge_cells("A4:A5")
    workbook.save(tmp_path / "a.xlsx")
    data = read(tmp_path / "a.xlsx")
    assert list(data.y) == list("aabb")
    assert data.X.ravel().tolist() == [1.234, 2.5, 3.5, 4.5]


def test_text_file_with_xls_suffix(tmp_path):
    (tmp_path / "export.xls").write_text(format_csv(separator="\t"), encoding="utf-8")
    assert_matches_original(read(tmp_path / "export.xls"))


def test_parquet(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    frame.set_index("id").rename_axis(None).to_parquet(tmp_path / "a.parquet")
    assert_matches_original(read(tmp_path / "a.parquet"))
    frame.to_parquet(tmp_path / "parts", partition_cols=["class"])
    data = read(tmp_path / "parts")
    assert dict(zip(data.ids, data.y)) == dict(zip(IDS, LABELS))


@pytest.mark.parametrize(
    ("cell", "correction", "expected"),
    [
        ("1,200.5", "1,250", 1250),
        ("1,200.5", "1.250", 1.25),
        ("1.200,5", "1.250", 1250),
        ("1.200,5", "1,250", 1.25),
        ("1.5", "1,25", 1.25),
        ("1,5", "1.25", 1.25),
        ("1.5", "1,250", "Write 1250 or 1.250"),
        ("1,5", "1.250", "Write 1250 or 1,250"),
    ],
)
def test_correction_is_parsed_in_the_number_format_of_the_file(tmp_path, cell, correction, expected):
    path = tmp_path / "a.txt"
    path.write_text(f"mass\tcount\n{cell}\t1\n7\t5\n9\t2\n")
    options = ReadOptions(edit=(f"2:mass={correction}",))
    if isinstance(expected, str):
        with pytest.raises(DiscernaError, match=expected):
            read_cells(path, options)
    else:
        assert read(path, edit=options.edit).X[1, 0] == expected


def test_read_cells_keeps_text_and_applies_edits(tmp_path):
    (tmp_path / "a.csv").write_text("id;fat;ash\n007;<0,1;1,5\n008;2,5;2\n")
    cells = read_cells(tmp_path / "a.csv", ReadOptions(edit=("2:ash=3",)))
    assert cells.loc[1, "id"] == "007"
    assert cells.loc[1, "fat"] == "<0,1"
    assert float(cells.loc[2, "ash"]) == 3


def test_size_limits(tmp_path, read_content, monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1000000"] = 1, 2
    workbook.save(tmp_path / "stray.xlsx")
    with pytest.raises(DiscernaError, match="1,000,000 rows by 16,384 columns, past the limit"):
        read(tmp_path / "stray.xlsx")
    for name, limit in {"MAX_CELLS": 50, "MAX_COLUMNS": 4, "MAX_CLASSES": 2, "MAX_FILE_BYTES": 100}.items():
        with monkeypatch.context() as patch, pytest.raises(DiscernaError, match="past the limit"):
            patch.setattr(limits, name, limit)
            read_content(format_csv())
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(DiscernaError, match="unpacks to"):
        read(tmp_path / "stray.xlsx")


@pytest.mark.parametrize(
    ("content", "index", "columns", "values"),
    [
        (";B;A\nA;6,5;0\nB;0;2\n", ["A", "B"], ["B", "A"], [[6.5, 0], [0, 2]]),
        ("true,1,2\n1,0,5\n2,1,0\n", ["1", "2"], ["1", "2"], [[0, 5], [1, 0]]),
        ("Costs\n\na b\na 0 5\nb 1 0\n", ["a", "b"], ["a", "b"], [[0, 5], [1, 0]]),
        ("x,y\n1,2\n3,4\n", [0, 1], ["x", "y"], [[1, 2], [3, 4]]),
        ("0 1\n2 0\n", [0, 1], [0, 1], [[0, 1], [2, 0]]),
        ("a,1\nb,0.5,1\n", ["a", "b"], [0, 1], [[1, np.nan], [0.5, 1]]),
        ("1\n0.5 1\n", [0, 1], [0, 1], [[1, np.nan], [0.5, 1]]),
    ],
)
def test_read_matrix(tmp_path, content, index, columns, values):
    (tmp_path / "m.txt").write_text(content)
    matrix = read_matrix(tmp_path / "m.txt")
    assert list(matrix.index) == index
    assert list(matrix.columns) == columns
    assert_array_equal(matrix, values)


def test_non_monotonic_numeric_header(read_content):
    rows = [[label, *values] for label, values in zip(LABELS, X.tolist())]
    assert read_content(format_csv([["kind", 101.5, 88.2, 340.1], *rows])).features == (
        "101.5",
        "88.2",
        "340.1",
    )
    with pytest.raises(DiscernaError, match="header=1 or header=0"):
        read_content(format_csv([["kind", 3.5, 4000.5, 1.5], *rows]))


@pytest.mark.parametrize("label", ["kind", 2])
def test_label_row_is_found_by_name_or_number(read_content, label):
    data = read_content(",s1,s2,s3,s4\nkind,a,a,b,b\nglucose,1.5,2,3,4\nurea,5,1,2.5,3\n", label=label)
    assert data.X[0].tolist() == [1.5, 5]
    assert list(data.y) == list("aabb")
    assert data.ids[0] == "s1"
