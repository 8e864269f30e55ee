"""Users' text stays text in the command line of a run."""

import re
import shlex

import pytest

from discerna.workbench.shells import format_command

TEXTS = [
    *("wine's list.csv", "a,b", "(.*)_\\d+$", "$HOME `x`", "%PATH%", "50% & more", "a|b>c^d", "007", "1kb"),
    *("‘lot’ 7", "--title=-1.5", "@x;y", "é µg", "--%", "#1", "end\\", "a\\%b%%", "-x.y"),
]
UNPORTABLE_TEXTS = ['say "a" & b', 'a\\"%b%', "a b\\", ""]


def split_like_cmd(line):
    """Apply cmd.exe's rules for variables, carets and operators, and then those of the C runtime."""
    assert "%PATH%" not in line
    characters, unescaped, is_quoted = iter(line), "", False
    for character in characters:
        is_quoted ^= character == '"'
        assert is_quoted or character not in "&|<>()"
        unescaped += next(characters) if character == "^" and not is_quoted else character
    arguments, is_quoted, index = [""], False, 0
    while index < len(unescaped):
        if match := re.compile(r'(\\*)"').match(unescaped, index):
            pair_count, is_escaped = divmod(len(match[1]), 2)
            is_doubled = is_quoted and not is_escaped and unescaped.startswith('"', match.end())
            arguments[-1] += "\\" * pair_count + '"' * (is_escaped or is_doubled)
            is_quoted ^= not (is_escaped or is_doubled)
            index = match.end() + is_doubled
        else:
            if unescaped[index] == " " and not is_quoted:
                arguments.append("")
            else:
                arguments[-1] += unescaped[index]
            index += 1
    return arguments


@pytest.mark.parametrize(
    ("shell", "split"), [("macOS and Linux", shlex.split), ("Command Prompt", split_like_cmd)]
)
def test_a_shell_splits_the_line_into_the_original_arguments(shell, split):
    arguments = ["discerna", *TEXTS, *UNPORTABLE_TEXTS]
    assert split(format_command(arguments, shell)) == arguments


def test_powershell_gets_verbatim_strings():
    arguments = ["discerna", "fit", "my $x’s.csv", "--methods", "lda,knn", "--seed", "7", "--title", "it's"]
    assert (
        format_command(arguments, "PowerShell")
        == "discerna fit 'my $x’’s.csv' --methods 'lda,knn' --seed 7 --title 'it''s'"
    )


@pytest.mark.parametrize(
    ("shell", "text"),
    [
        ("Command Prompt", "two\nlines"),
        pytest.param("Command Prompt", "x" * 9000, id="too long"),
        *(("PowerShell", text) for text in [*UNPORTABLE_TEXTS, "--%"]),
    ],
)
def test_the_recipe_is_run_where_a_shell_cannot_pass_an_argument(shell, text):
    assert format_command(["discerna", "fit", "--title", text], shell) == "discerna run recipe.toml"
