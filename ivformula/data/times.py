"""Which columns tell the time, and what they hold: numbers, durations or moments."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ivformula.data.cells import as_numbers, listing, read_cells
from ivformula.data.columns import as_floats, check_numbers, far_outside, holds_numbers
from ivformula.data.dates import read_dates, to_seconds
from ivformula.data.options import DAY, DataOptions, Timing
from ivformula.errors import DataError

_UNIX_SECONDS = (6e8, 4.2e9)  # 1989 to 2103
_ZERO_DATES = (0.0, -25_568 * DAY)  # 1970 for Unix, and the turn of 1900 for spreadsheets
_TIME_WORDS = re.compile(
    r"time|day|date|beep|wave|occasion|session|week|month|year|hour|visit|trial|prompt|schedul|^t$", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Times:
    """A time column by row, with NaN where the time is missing."""

    name: str
    values: np.ndarray  # plain numbers, or seconds if `unit_seconds` is set
    local: np.ndarray | None = None  # for dates and timestamps: seconds since 1970 on the local clock
    unit_seconds: float | None = None  # the length of the column's own unit, in which a bare interval=2 counts
    is_unix: bool = False

    def take(self, rows: np.ndarray) -> "Times":
        return replace(self, values=self.values[rows], local=None if self.local is None else self.local[rows])


def time_columns(table: pd.DataFrame, options: DataOptions, timing: Timing) -> tuple[str, ...]:
    """The names of the time columns: none, one, or a day and a beep."""
    if isinstance(options.time, str):
        return (options.time,)
    if options.time:
        return options.time
    if options.time is False or (timing == "none" and options.interval is None):
        return ()
    if "time" in table.columns:
        return ("time",)
    likely = [name for name, column in table.items() if _TIME_WORDS.search(name) or _holds_dates(column)]
    advice = f"Likely columns: {listing(likely, limit=8)}. Pass time={likely[0]!r}" if likely else "Pass time=<column>"
    raise DataError(
        f"This model needs to know when each row was answered, and no column is called 'time'. {advice}, "
        """time=("day", "beep") for several beeps a day, or time=False if each person's rows are consecutive """
        "occasions, in order and with none left out."
    )


def _holds_dates(column: pd.Series) -> bool:
    return any(re.match(r"\d{1,4}[-/.]\d\d?[-/.]\d", str(value)) for value in column.iloc[:20])


def read_times(column: pd.Series, options: DataOptions) -> Times:
    name = str(column.name)
    codes, settled = options.missing_codes(name)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        stamps = pd.DatetimeIndex(column)
        absolute = stamps.tz_convert(None) if stamps.tz else stamps
        return _from_moments(name, to_seconds(absolute), to_seconds(stamps.tz_localize(None)))
    if column.dtype.kind == "m":
        return Times(name, as_floats(column.dt.total_seconds()), unit_seconds=DAY)
    if holds_numbers(column):
        values = as_floats(column)
    else:
        cells = read_cells(column, [code for code in codes if isinstance(code, str) or code < 0])
        if np.isnan(as_numbers(cells.text.iloc[:1])).any() or np.isnan(cells.numbers).any():  # the first usually tells
            local, absolute = read_dates(cells)
            return _from_moments(name, cells.by_row(absolute), cells.by_row(local))
        values = cells.by_row(cells.numbers)
    numeric_codes = [code for code in codes if not isinstance(code, str)]
    if numeric_codes and not settled:  # day 99 of a long diary is a day, even where 99 marks missing answers
        numeric_codes = far_outside(values, np.array(numeric_codes))
    values = np.where(np.isin(values, numeric_codes), np.nan, values)
    return _from_numbers(name, check_numbers(values, column, settled))


def read_beeps(column: pd.Series, options: DataOptions) -> Times:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered and column.cat.categories.dtype.kind == "O":
        return Times(str(column.name), np.where(column.isna(), np.nan, column.cat.codes))
    if not holds_numbers(column):
        cells = read_cells(column, options.missing_codes(str(column.name))[0])
        if (is_word := np.isnan(cells.numbers)).any():
            raise DataError(
                f"Column {column.name!r} must number the beeps of a day, but has {cells.show(is_word)}. "
                "Number them 1, 2, 3, or pass one column of timestamps as time=."
            )
    return read_times(column, options)


def _from_moments(name: str, absolute: np.ndarray, local: np.ndarray) -> Times:
    """Dates or timestamps, less the zero date that apps and spreadsheets write for a time that they do not know."""
    is_zero = np.any([np.abs(absolute - zero) <= 2 * DAY for zero in _ZERO_DATES], axis=0)
    if is_zero.any() and _UNIX_SECONDS[0] < np.fmin.reduce(absolute[~is_zero], initial=np.inf) < np.inf:
        absolute, local = np.where(is_zero, np.nan, [absolute, local])
    return Times(name, absolute, local, DAY)


def _from_numbers(name: str, values: np.ndarray) -> Times:
    """Numbers as they are, unless they are Unix times or dates written like 20240301."""
    known = np.where(values == 0, np.nan, values)  # among such numbers, 0 stands for no time
    low, high = np.fmin.reduce(known, initial=np.inf), np.fmax.reduce(known, initial=-np.inf)
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second <= high / per_second <= _UNIX_SECONDS[1]:
            seconds = known / per_second
            return Times(name, seconds, seconds, 1 / per_second, is_unix=True)
    if 1900_01_01 <= low <= high <= 2100_12_31:
        codes, distinct = pd.factorize(known)
        dates = pd.to_datetime([f"{number:.10g}" for number in distinct], format="%Y%m%d", errors="coerce")
        if dates.notna().all():
            seconds = np.append(to_seconds(dates), np.nan)[codes]
            return Times(name, seconds, seconds, DAY)
    return Times(name, values)
