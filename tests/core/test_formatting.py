from discerna.core.formatting import format_count, format_list


def test_a_count_agrees_with_its_noun():
    assert [format_count(n, "class") for n in (0, 1, 1200)] == ["0 classes", "1 class", "1,200 classes"]
    assert format_count(2, "row") == "2 rows"


def test_a_list_says_how_many_it_leaves_out():
    assert format_list("abc", 3) == "a, b, c"
    assert format_list(iter(range(1502)), 2) == "0, 1 and 1,500 more"


def test_a_long_name_is_cut():
    assert format_list(["x" * 1000]) == "x" * 39 + "…" + "x" * 20
