import csv
import io
import os
import re
import tracemalloc
from datetime import time, timedelta

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from cryctl.errors import DataError, UsageError
from cryctl.tables.cells import parse_numbers, parse_times
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.parquet import translate_parquet_errors
from cryctl.tables.table_io import format_csv, read_table, write_table


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "sheet.csv"

    def read_content(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read_content


def make_column(*cells):
    return pl.DataFrame({"x": cells})


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read_content):
    frame = read_content('Study 1\n\npath,note\na,"two\nlines"\n\n,\nb,5" tall\n', numbered=True)
    assert frame.rows() == [(4, "a", "two\nlines"), (7, "b", '5" tall')]


def test_only_standard_headers_are_renamed(read_content):
    frame = read_content("PATH,PREDICTED,P_Cry,Age (days),note,note,,\na,b,c,d,e,f,g,\n")
    expected = ["path", "predicted", "p_Cry", "Age (days)", "note", "note_2", "column_7"]
    assert frame.columns == expected


@pytest.mark.parametrize(
    "content",
    [
        "name,f1,f2\na,1.5,2.5\n",
        "name;f1;f2\na;1,5;2,5\n",
        "Features by another tool\nname\tf1\tf2\na\t1,5\t2,5\n",
    ],
)
def test_table_needs_no_known_column(read_content, content):
    assert parse_numbers(read_content(content), ["f1", "f2"], "sheet").tolist() == [[1.5, 2.5]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path\nbébé.wav\n".encode("cp1252"), "not UTF-8.*Save"),
        ("path\na.wav\n".encode("utf-16"), "not UTF-8"),
        ("path\na.wav\n".encode("utf-16-le"), "not UTF-8"),
        (b"PK\x03\x04 and so on", "workbook"),
        (b"PAR1 cut short", "damaged"),
        ("\n \n", "is empty"),
        ("path,start\na.wav,1,5\n", "row 2: has 3 cells"),
        ('path,label\na,b\nc,"d\ne,f\n', "row 3: has an unclosed quote"),
        ("path,label,Label\na,b,c\n", "more than one 'label'"),
    ],
)
def test_errors_name_the_file_and_cause(read_content, content, message):
    with pytest.raises(DataError, match=rf"sheet\.csv.*{message}"):
        read_content(content)


@given(st.text(alphabet="ab,;\t\"'\r\n =\ufeff", max_size=40))
@example("a\nb,b")
def test_arbitrary_rows_are_read_or_rejected_with_their_number(read_content, text):
    try:
        frame = read_content("path,label\n" + text, numbered=True)
    except DataError as error:
        assert re.search(r"sheet\.csv, row \d+", str(error))
        assert '"' in text or any(line.count(",") > 1 for line in text.splitlines())
    else:
        assert frame.columns == [ROW_NUMBER, "path", "label"]
        assert frame[ROW_NUMBER].is_sorted()
        assert frame.drop(ROW_NUMBER).write_csv(include_header=False).count("a") == text.count("a")


@pytest.mark.parametrize(
    ("size", "message"), [(8 << 30, "the limit for a text table"), (1 << 30, "not UTF-8")]
)
def test_huge_file_of_nul_bytes_is_rejected_in_little_memory(tmp_path, size, message):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(size)  # A sparse file.
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=message):
            read_table(tmp_path / "huge.csv")
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_reading_parquet_does_not_redirect_standard_error(capfd):
    with translate_parquet_errors("table"):
        os.write(2, b"from another thread")
    assert capfd.readouterr().err == "from another thread"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,706", "2"], [1.706, 2]),
        (["1.706", " 2 "], [1.706, 2]),
        (["−1,5e-3", "+2.5"], [-0.0015, 2.5]),
        (["1,234.5", "0.5"], [1234.5, 0.5]),
        (["1.234,5", "1\u00a0234,5", "1,234"], [1234.5, 1234.5, 1.234]),
    ],
)
def test_localised_numbers(cells, expected):
    assert parse_numbers(make_column(*cells), ["x"], "sheet")[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "n/a"], "'n/a' is not a number"),
        (["1", None], "is empty"),
        (["1", "inf"], "'inf' is not"),
        ([1.0, float("nan")], "'nan' is not"),
        (["0.5", "1,234"], "'1,234' is ambiguous"),
        (["0,5", "1.234"], "'1.234' is ambiguous"),
    ],
)
def test_invalid_number_is_rejected(cells, message):
    frame = make_column(*cells).with_columns(pl.Series(ROW_NUMBER, [4, 9]))
    with pytest.raises(DataError, match=f"sheet, row 9, column 'x': {message}"):
        parse_numbers(frame, ["x"], "sheet")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,")
)
def test_numbers_round_trip(values, separator):
    cells = make_column(*(repr(value).replace(".", separator) for value in values))
    assert parse_numbers(cells, ["x"], "sheet")[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1:02:03.1", 3723.1),
        ("26:00:00", 93_600),
        ("01:01,25", 61.25),
        ("1,5 s", 1.5),
        ("NA", None),
        ("0 days", 0),
        ("1 days 00:00:01.500000", 86_401.5),
        (float("nan"), None),
        (3, 3),
        (time(0, 1, 2, 500_000), 62.5),
        (timedelta(seconds=1.5), 1.5),
    ],
)
def test_time_formats(cell, expected):
    assert parse_times(make_column(cell, None), "x", "sheet").to_list() == [expected, None]


@pytest.mark.parametrize("cell", ["1:75", "soon", "inf", "1:02:03:04", "3-Jan", "5 ms"])
def test_invalid_time_is_rejected(cell):
    with pytest.raises(DataError, match=f"'{cell}' is not a time"):
        parse_times(make_column("1", cell), "x", "sheet")


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+A1", "\t=1", "-3.5", "-", "a=b"]
    frame = pl.DataFrame({"=head": cells, "score": -1.5, ROW_NUMBER: 2})
    rows = list(csv.reader(io.StringIO(format_csv(frame))))
    assert rows[0] == ["'=head", "score"]
    assert rows[1:] == [[c, "-1.5"] for c in [*("'" + cell for cell in cells[:5]), *cells[5:]]]


CELLS = st.text(alphabet="=+-@'\",;\t\n 1.eé", min_size=1).map(str.strip).filter(bool)


@given(st.lists(CELLS, min_size=1, max_size=6), CELLS, st.sampled_from(["csv", "TSV", "parquet"]))
def test_text_round_trips(tmp_path_factory, cells, name, suffix):
    path = tmp_path_factory.getbasetemp() / f"[round]*trip.{suffix}"
    frame = pl.DataFrame({"label": cells, name: cells[::-1]})
    write_table(frame, path)
    assert_frame_equal(read_table(path), frame)


def test_paths_are_relative_to_the_resolved_output_directory(tmp_path):
    (tmp_path / "deep" / "results").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "results")
    write_table(pl.DataFrame({"path": [str(tmp_path / "a.wav")]}), tmp_path / "link" / "out.csv")
    assert (tmp_path / "link" / "out.csv").read_text() == "path\n../../a.wav\n"


def test_chunked_output_has_one_header(tmp_path):
    frame = pl.DataFrame({f"f{i}": range(1001) for i in range(1000)})
    write_table(frame, tmp_path / "wide.csv")
    assert (tmp_path / "wide.csv").read_text() == frame.write_csv()


def test_unknown_output_suffix_is_rejected(tmp_path):
    with pytest.raises(UsageError, match=r"\.csv, \.tsv, \.parquet"):
        write_table(make_column(1), tmp_path / "out.xlsx")
