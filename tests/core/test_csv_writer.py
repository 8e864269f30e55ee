import csv
import io

import numpy as np
import pandas as pd

from discerna.core.csv_writer import write_csv


def write_and_parse(table, **options):
    stream = io.StringIO(newline="")
    write_csv(table, stream, **options)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


def test_text_stays_text():
    texts = ["=A1", "-1,5", "+x", "@a", 'say "a,b"', "two\nlines", "é", "", None]
    rows = write_and_parse(pd.DataFrame({"=name": texts, "n": range(9), "flag": True}))
    assert rows[0] == ["'=name", "n", "flag"]
    assert [row[0] for row in rows[1:]] == ["'=A1", "-1,5", "'+x", "'@a", *texts[4:8], ""]
    assert rows[3][1:] == ["2", "True"]


def test_numbers_are_exact_or_rounded_as_printf_rounds_them():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** np.r_[rng.integers(-290, 290, 1000), rng.integers(-9, 12, 2000)]
    table = pd.DataFrame({"n": 1, "x": [*values, 0, 1, 0.99999999999, np.inf, np.nan]})
    assert [float(row[1]) for row in write_and_parse(table, header=False)[:-1]] == table.x[:-1].tolist()
    *rounded, missing = (row[1] for row in write_and_parse(table, header=False, digits=8))
    assert list(map(float, rounded)) == [float(f"{value:.8g}") for value in table.x[:-1]]
    assert max(map(len, rounded)) <= 15
    assert missing == ""


def test_long_and_empty_tables_lose_no_row():
    assert write_and_parse(pd.DataFrame({"a": [], "b": []})) == [["a", "b"]]
    table = pd.concat([pd.DataFrame({"a": ["x"] * 140_000, "b": np.arange(140_000)})] * 2)
    assert write_and_parse(table)[1:] == [["x", str(number)] for number in table.b]
