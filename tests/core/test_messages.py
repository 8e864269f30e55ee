import pickle

import pytest

import discerna
from discerna.core.errors import DiscernaError
from discerna.core.messages import Message, Option, format_flag, format_message, join_messages


def test_each_front_end_spells_the_options():
    message = Message(
        t"Use {Option('group_pattern')}, {Option('folds', 'loo')} or {Option('average', False)}."
    )
    assert message == "Use group_pattern=, folds='loo' or average=False."
    assert format_message(message, format_flag) == "Use --group-pattern, --folds loo or --no-average."


def test_interpolated_values_are_formatted_and_never_taken_for_options():
    column = "--label {x}"
    message = Message(t"{column!r} has {1234.5:,.0f} rows")
    assert format_message(message, lambda option: "?") == "'--label {x}' has 1,234 rows"


def test_references_survive_nesting_joining_and_pickling():
    inner = DiscernaError(t"Give {Option('label')}.")
    error = pickle.loads(pickle.dumps(DiscernaError(join_messages([t"a.csv: {inner}", "", "Try again."]))))
    assert error.parameters == ("label",)
    assert format_message(error.message, format_flag) == "a.csv: Give --label. Try again."


def test_python_callers_read_keywords():
    with pytest.raises(DiscernaError) as raised:
        discerna.compare("example:iris", repeats=0)
    assert str(raised.value) == "repeats must be an integer of at least 1, got 0."


@pytest.mark.parametrize(("platform", "expected"), [("linux", "'dry lot'"), ("win32", '"dry lot"')])
def test_flag_values_are_quoted_for_the_platform(platform, expected, monkeypatch):
    monkeypatch.setattr("sys.platform", platform)
    assert format_flag(Option("group", "dry lot")) == f"--group {expected}"
