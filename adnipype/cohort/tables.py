"""The one table reader and the one table writer."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from datetime import datetime, time
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adnipype.cohort.files import PathLike, atomic_write
from adnipype.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MISSING_CODES = (-1, -4)  # as ADNI and AIBL write a missing value
_MISSING = {"", "n/a", "na", "#n/a", "nan", "null", "."}
_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)

Rows = dict[int, list[str]]  # by row number in the file


def read_table(path: PathLike, *, is_header: Callable[[list[str]], bool] | None = None) -> pd.DataFrame:
    """A CSV, TSV or xlsx table as stripped text, with "" for a missing value.

    The index is the row's number in the file, for messages. `as_numbers` converts a column.
    `is_header` helps to tell the header from a title above it.
    """
    path = Path(path)
    try:
        rows = _sheet_rows(path, is_header) if path.suffix.lower() == ".xlsx" else _text_rows(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or as .xlsx") from error
    if not rows:
        raise InputError(f"{path} is empty")
    start = _header_row(rows, is_header)
    header = rows[start]
    body = {number: row for number, row in rows.items() if number > start and row != header}
    for number, row in body.items():
        if any(row[len(header) :]):
            raise InputError(f"{path}, row {number}: more cells than the header has. Quote text that holds a separator")
    cells = [[_value(cell) for cell in row[: len(header)]] + [""] * (len(header) - len(row)) for row in body.values()]
    frame = pd.DataFrame(cells, index=list(body), columns=range(len(header)), dtype=object)
    frame = frame[[i for i, name in enumerate(header) if name or frame[i].any()]]
    frame.columns = pd.Index([header[i] or f"Unnamed: {i}" for i in frame.columns])
    if frame.columns.has_duplicates:
        raise InputError(f"{path} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}")
    frame.attrs["source"] = str(path)
    return frame


def as_numbers(column: pd.Series) -> pd.Series:
    """A text column of `read_table` as floats, NaN where missing. A decimal comma is understood."""
    with_comma = column[column.str.contains(",")]
    if len(with_comma) and with_comma.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all():
        raise InputError(
            f"{locate(column, with_comma.index[0])}: the comma in {with_comma.iloc[0]!r} may mark decimals or "
            "thousands. Save the table with decimal points and no thousands separator"
        )
    if len(with_comma) and (with_point := column[column.str.contains(".", regex=False)]).size:
        raise InputError(
            f"{locate(column, with_point.index[0])}: {with_point.iloc[0]!r} has a point where the column has commas. "
            "Save the table with decimal points and no thousands separator"
        )
    numbers = [as_number(cell) for cell in column]
    for (row, cell), number in zip(column.items(), numbers, strict=True):
        if cell and number is None:
            raise InputError(f"{locate(column, row)}: {cell!r} is not a number")
    return pd.Series(numbers, column.index, float, column.name)


def numbers_or_none(column: pd.Series) -> pd.Series | None:
    """None for a column of words. One word among numbers is an error that names its row."""
    filled = column[column != ""]
    if filled.str.fullmatch(r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?\.?").sum() * 2 < len(filled):
        return None
    numbers = as_numbers(column)
    codes = numbers.isin(MISSING_CODES)  # beside positive values only, they can be nothing else
    return numbers.mask(codes) if (numbers[~codes].dropna() > 0).all() and numbers[~codes].nunique() > 4 else numbers


def as_number(cell: str) -> float | None:
    """One cell as a number, if it is one."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-").replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def locate(column: pd.Series, row: int) -> str:
    """Where a cell of `read_table` is, for a message."""
    return f"{column.attrs.get('source', 'the table')}, row {row}, column {column.name!r}"


def format_table(frame: pd.DataFrame) -> str:
    """BIDS-style tab-separated text. A missing number is n/a, and no text can act as a spreadsheet formula."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_cell, frame.columns))
    writer.writerows(map(_cell, row) for row in frame.itertuples(index=False, name=None))
    return stream.getvalue()


def write_table(frame: pd.DataFrame, path: PathLike) -> Path:
    """Save `frame` without its index, whole or not at all."""
    atomic_write(Path(path), format_table(frame))
    return Path(path)


def load_output(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote, with its numbers as numbers. An ID such as 007 stays text."""
    text = ("participant_id", "session_id", "predicted", "diagnosis", "path", "site")
    return pd.read_csv(path, sep="\t", dtype=dict.fromkeys(text, str), na_values="n/a", keep_default_na=False)


@lru_cache(4096)  # a large table repeats few words
def _text_cell(value: str) -> str:
    text = re.sub(r"[\t\r\n]+", " ", value).strip()
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _text_cell(value)
    if pd.isna(value):
        return "n/a"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float | np.floating) else str(value)


def _value(cell: str) -> str:
    if cell.lower() in _MISSING:
        return ""
    return cell[1:] if cell[0] == "'" and _FORMULA.match(cell) else cell


def _text_rows(path: Path) -> Rows:
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise csv.Error

    def split(content: str, separator: str) -> Rows:
        reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
        rows = enumerate(([cell.strip() for cell in row] for row in reader), start=1)
        return {number: row for number, row in rows if any(row)}

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row) for row in split(text[:100_000], separator).values() if len(row) > 1)
        return max(widths.values(), default=0)

    # On a tie the comma loses, since it also marks decimals.
    return split(text, max("\t;,", key=regular_rows))


def _sheet_rows(path: Path, is_header: Callable[[list[str]], bool] | None) -> Rows:
    """The first sheet that has a header."""
    import openpyxl  # slow to import, and most tables are text

    def text(value: Any) -> str:
        if isinstance(value, datetime) and value.time() == time():
            value = value.date()
        return "" if value is None else str(value).strip()

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not an .xlsx workbook") from error
    sheets = []
    for sheet in book.worksheets:
        rows = enumerate(([text(value) for value in row] for row in sheet.iter_rows(values_only=True)), start=1)
        if filled := {number: row for number, row in rows if any(row)}:
            sheets.append(filled)
    headed = (rows for rows in sheets if is_header and any(map(is_header, rows.values())))
    return next(headed, sheets[0] if sheets else {})


def _header_row(rows: Rows, is_header: Callable[[list[str]], bool] | None) -> int:
    """The first row that names the columns in use. R and pandas leave the first column unnamed."""
    top = list(rows)[:30]
    if is_header and (known := [number for number in top if is_header(rows[number])]):
        return known[0]
    used = {i for row in list(rows.values())[len(rows) // 2 :] for i, cell in enumerate(row) if cell}
    needed = used - {0} if len(used) > 1 else used
    return max(top, key=lambda number: sum(bool(cell) for i, cell in enumerate(rows[number]) if i in needed))
