import pandas as pd
import pytest
from support import REFERENCE

from discerna.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command line in a directory with wine.csv and new.csv, giving (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    wine = pd.read_csv(REFERENCE / "wine.csv")
    wine.to_csv("wine.csv", index=False)
    wine.drop(columns="class").iloc[::30].to_csv("new.csv", index=False)
    return lambda *arguments: (main([str(argument) for argument in arguments]), *capsys.readouterr())
