from datetime import datetime, time

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from cryctl.errors import DataError
from cryctl.tables.arff import write_arff
from cryctl.tables.cells import parse_times
from cryctl.tables.table_io import read_table

ARFF_HEADER = "% comment\n@RELATION x\n@ATTRIBUTE 'a b' string\n@attribute c{x, y}\n@DATA\n"


@given(st.lists(st.text(alphabet="a,'\"\\%?{\t\n é", min_size=1), min_size=1, max_size=4))
def test_arff_round_trips(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round-trip.arff"
    write_arff(pl.DataFrame({"it's": [*cells, None], "x": 1.5}), path)
    assert read_table(path).to_dict(as_series=False) == {
        "it's": [*cells, None],
        "x": ["1.5"] * (len(cells) + 1),
    }


def test_arff_allows_spaces_comments_and_either_quote(tmp_path):
    (tmp_path / "x.arff").write_text(ARFF_HEADER + '"p, q" , x % note\n\n%\nr\t?\n')
    assert read_table(tmp_path / "x.arff").rows() == [("p, q", "x"), ("r", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF_HEADER + "a,b,c\n", "line 6: has 3 values; expected 2"),
        (ARFF_HEADER + "'a,b\n", "line 6: has 0 values"),
        (ARFF_HEADER + "{1 x}\n", "sparse"),
        ("@relation x\n@attribute a numeric\n", "no '@data'"),
        ("path,label\n", "line 1: got 'path,label'"),
    ],
)
def test_invalid_arff_is_rejected(tmp_path, content, message):
    (tmp_path / "x.arff").write_text(content)
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / "x.arff")


def test_workbook_cells_are_read_as_displayed(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as workbook:
        workbook.add_worksheet("notes").write_row(0, 0, ["Study", "notes"])
        sheet = workbook.add_worksheet("clips")
        sheet.write(0, 0, "A title")
        sheet.write_row(2, 1, ["Path", "start", "speaker", "Recorded At", "fold"])
        sheet.write_column(3, 1, ["a.wav", "b.wav"])
        sheet.write_datetime(3, 2, time(0, 1, 2, 500_000), workbook.add_format({"num_format": 47}))
        sheet.write(4, 2, 0.125)
        sheet.merge_range(3, 3, 4, 3, "03")
        sheet.write_datetime(
            3, 4, datetime(2026, 3, 14, 21, 30), workbook.add_format({"num_format": 22})
        )
        sheet.write(3, 5, 1)
        sheet.write_formula(4, 5, "=1/0", value="#DIV/0!")
    table = read_table(tmp_path / "x.xlsx", numbered=True)
    assert table.columns[1:] == ["path", "start", "speaker", "recorded_at", "fold"]
    assert table.drop("start").rows() == [
        (4, "a.wav", "03", "2026-03-14 21:30:00", "1"),
        (5, "b.wav", "03", None, "#DIV/0!"),
    ]
    assert parse_times(table, "start", "x").to_list() == [62.5, 0.125]


def test_workbook_with_two_manifests_is_rejected(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as workbook:
        workbook.add_worksheet("first").write_row(0, 0, ["path", "label", "speaker"])
        workbook.add_worksheet("second").write_row(0, 0, ["path", "label"])
    with pytest.raises(DataError, match="sheets first, second"):
        read_table(tmp_path / "x.xlsx")


def test_workbook_with_a_distant_cell_is_rejected_before_allocation(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "path")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(DataError, match="extends to cell XFD1048576"):
        read_table(tmp_path / "x.xlsx")
