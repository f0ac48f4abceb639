import polars as pl

from cryctl.description.groups import build_grouping


def list_groups(values, column="age"):
    groups = build_grouping(pl.DataFrame({column: values}), [column], "table").groups
    return groups.to_list(), groups.dtype.categories.to_list()


def test_numbers_sort_as_numbers_and_keep_their_spelling():
    assert list_groups(["10", " 04", "9.5", "", None]) == (
        ["10", "04", "9.5", None, None],
        ["04", "9.5", "10"],
    )


def test_text_sorts_as_text():
    assert list_groups(["m", "f", "10", "nan"])[1] == ["10", "f", "m", "nan"]


def test_many_numbers_are_cut_at_their_quartiles():
    groups, order = list_groups([None, *range(40, 0, -1)])
    assert order == ["1 to 10", "11 to 20", "21 to 30", "31 to 40"]
    assert groups == [None] + [name for name in reversed(order) for _ in range(10)]


def test_numbered_speakers_are_not_cut():
    assert len(list_groups(list(map(str, range(40))), "speaker")[1]) == 40


def test_decimal_commas_and_missing_numbers():
    assert list_groups(["10,5", "9,5", "NA"]) == (["10,5", "9,5", None], ["9,5", "10,5"])
    assert list_groups(["NA", "EU"], "region")[1] == ["EU", "NA"]


def test_combinations_sort_by_each_column_in_turn():
    clips = pl.DataFrame({"sex": ["m", "f", "f", None], "age": ["9", "10", "9", "9"]})
    grouping = build_grouping(clips, ["sex", "age"], "table")
    assert grouping.groups.to_list() == ["m, 9", "f, 10", "f, 9", None]
    assert grouping.groups.dtype.categories.to_list() == ["f, 9", "f, 10", "m, 9"]
    assert {name: values.to_list() for name, values in grouping.covariates.items()} == {
        "age": [9, 10, 9, 9]
    }


def test_missing_markers_keep_a_column_numeric_and_other_text_is_reported():
    clips = pl.DataFrame({"age": ["6", "#N/A", "nan", "８"], "weight": ["4", "5", "6", "5 kg"]})
    grouping = build_grouping(clips, ["age", "weight"], "table")
    assert {name: values.to_list() for name, values in grouping.covariates.items()} == {
        "age": [6, None, None, 8]
    }
    assert grouping.notes == ["weight has no slope, because '5 kg' is not a number."]
