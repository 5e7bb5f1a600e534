import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adnipype.cohort.dates import as_dates
from adnipype.cohort.tables import as_numbers, format_table, read_table, write_table
from adnipype.errors import InputError

CLEAN = "id,age,dx\na,70.5,CN\nb,,AD\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "id;age;dx\na;70,5;CN\nb;n/a;AD\n",
        "sep=;\nid;age;dx\na;70,5;CN\nb;NA;AD\n",
        ' id , age , dx \n a , 70.5 , "CN"\n\n,,\n b ,  , AD \n\n',
        "Memory clinic, 2024\n\n" + CLEAN,
        "Memory clinic,,,\n,,,\nid,age,dx,\na,70.5,CN,\nb,,AD,\n",
        "id,age,dx\na,70.5,CN\nid,age,dx\nb,,AD",
    ],
)
def test_a_table_as_people_save_it_is_the_clean_table(tmp_path, text):
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(path)
    assert list(table.columns) == ["id", "age", "dx"]
    assert table[["id", "dx"]].to_numpy().tolist() == [["a", "CN"], ["b", "AD"]]
    np.testing.assert_array_equal(as_numbers(table["age"]), [70.5, np.nan])


def test_a_workbook_with_a_title_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Visits"], [], ["id", "age", "date"], [7, 70.5, datetime.datetime(2010, 1, 2)]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_dict("index") == {4: {"id": "7", "age": "70.5", "date": "2010-01-02"}}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.csv", b"id,dx\na,CN\nb,Smith, J,AD\nc,AD\nd,AD\ne,AD\n", "row 3: more cells"),
        ("t.csv", b"id,dx,dx\na,CN,AD\n", "two columns named 'dx'"),
        ("t.xlsx", b"id,dx", "not an .xlsx"),
    ],
)
def test_an_unusable_table_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("cells", "cause"), [(["1,234", "987"], "thousands"), (["1,5", "2.5"], "point"), ([">17"], "not a")]
)
def test_an_unclear_number_is_not_guessed(table, cells, cause):
    with pytest.raises(InputError, match=rf"row \d, column 'x'.*{cause}"):
        as_numbers(read_table(table("id;x", *(f"a;{cell}" for cell in cells)))["x"])


@given(st.text("=+-@'\"ab1, \t\n;", max_size=8))
def test_text_is_never_a_formula_and_comes_back(tmp_path_factory, text):
    path = write_table(pd.DataFrame({"id": ["a"], "text": [f"{text}x"]}), tmp_path_factory.getbasetemp() / "text.tsv")
    assert pd.read_csv(path, sep="\t")["text"][0][0] not in "=+-@\t\r"
    assert read_table(path)["text"].iloc[0].split() == f"{text}x".split()


def test_values_are_written_the_bids_way():
    frame = pd.DataFrame({"a": [-0.5, np.nan], "b": [True, False], "c": ["", None]})
    assert format_table(frame) == "a\tb\tc\n-0.5\ttrue\t\nn/a\tfalse\tn/a\n"


SPELLINGS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%Y-%m-%dT%H:%M:%S",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
]


@given(st.dates(datetime.date(1990, 1, 1), datetime.date(2040, 1, 1)), st.sampled_from(SPELLINGS))
def test_dates_in_any_spelling(date, spelling):
    telling = datetime.date(2010, 1, 31)
    column = pd.Series([date.strftime(spelling), telling.strftime(spelling), "-4"])
    assert as_dates(column) == {0: date, 1: telling, 2: None}


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="--date-order"):
        as_dates(pd.Series(["01/02/2010"]))
    assert as_dates(pd.Series(["01/02/2010", "40179"]), "dmy") == {
        0: datetime.date(2010, 2, 1),
        1: datetime.date(2010, 1, 1),
    }
    with pytest.raises(InputError, match="has the day first"):
        as_dates(pd.Series(["13/02/2010", "02/13/2010"]))
    for cell in ("March 2010", "2010", "2010-02-30"):
        with pytest.raises(InputError, match="is not a date"):
            as_dates(pd.Series([cell]))
