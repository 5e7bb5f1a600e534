"""Dates in tables. Day and month are never guessed."""

import datetime
import re

import pandas as pd
from dateutil import parser

from adnipype.cohort.tables import locate
from adnipype.errors import InputError

_YEAR_FIRST = re.compile(r"(\d{4})[-/.]?(\d\d?)[-/.]?(\d\d?)(?:[T _].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?:[ ,].*)?")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def as_dates(column: pd.Series, order: str | None = None, usual: str | None = None) -> dict[int, datetime.date | None]:
    """A text column as dates, by row.

    `order`, "mdy" or "dmy", is the user's word on 01/02/2010. Without it the column's other dates decide, and then
    `usual`, the habit of the table's source.
    """
    cells = {row: cell for row, cell in column.items() if cell not in ("", "-1", "-4")}
    order = order or _order_shown(column, cells, usual)
    dates: dict[int, datetime.date | None] = dict.fromkeys(column.index)
    for row, cell in cells.items():
        try:
            dates[row] = _parse(cell, order)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{locate(column, row)}: {cell!r} is not a date. Write it as 2010-01-31") from error
    return dates


def _order_shown(column: pd.Series, cells: dict[int, str], usual: str | None) -> str:
    numeric = {row: match for row, cell in cells.items() if (match := _YEAR_LAST.fullmatch(cell))}
    day_first = [row for row, match in numeric.items() if int(match[1]) > 12 or match[2] == "."]
    month_first = [row for row, match in numeric.items() if int(match[3]) > 12]
    if day_first and month_first:
        raise InputError(
            f"{locate(column, day_first[0])}: {cells[day_first[0]]!r} has the day first, but "
            f"{cells[month_first[0]]!r} in row {month_first[0]} has the month first. Write dates as 2010-01-31"
        )
    if day_first or month_first:
        return "dmy" if day_first else "mdy"
    unclear = [row for row, match in numeric.items() if int(match[1]) != int(match[3])]
    if unclear and not usual:
        raise InputError(
            f"{locate(column, unclear[0])}: {cells[unclear[0]]!r} may have the day or the month first. "
            "Say which with --date-order dmy or --date-order mdy"
        )
    return usual or "mdy"


def _parse(cell: str, order: str) -> datetime.date:
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell):  # a date cell that lost its format
        return _SPREADSHEET_EPOCH + datetime.timedelta(int(cell[:5]))
    if match := _YEAR_LAST.fullmatch(cell):
        day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
        return datetime.datetime.strptime(f"{day} {month} {match[4]}", f"%d %m %{'Yy'[len(match[4]) == 2]}").date()
    if (match := _YEAR_FIRST.fullmatch(cell)) and len(cell) >= 8:
        return datetime.date(*map(int, match.groups()))
    # A month by name. Two defaults show whether the parser filled in a part that the text lacks.
    first, second = (parser.parse(cell, default=datetime.datetime(2000 + n, n, n), dayfirst=True) for n in (1, 3))
    if first.date() != second.date() or not re.search("[a-z]{3}", cell, re.IGNORECASE):
        raise ValueError(cell)
    return first.date()
