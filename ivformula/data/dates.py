"""Dates and timestamps written as text, to seconds since 1970."""

import re
from itertools import takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from ivformula.data.cells import Cells
from ivformula.errors import DataError

# Hours ahead of UTC. Names that several zones share (IST, AST) are left out. CST and BST are shared too, but only a
# change within one person's rows matters, and only the American and British zones of those names have one.
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2,
    "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "NZST": 12, "NZDT": 13,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "HST": -10, "AKST": -9, "AKDT": -8,
    "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4,
}  # fmt: skip
_ISO_TIME = r"\d{4}-\d\d-\d\d[ T](?!24)\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_LOCAL_ISO = re.compile(rf"{_ISO_TIME}|\d{{4}}-\d\d-\d\d")
_ZONED_ISO = re.compile(rf"{_ISO_TIME}(Z|[-+]\d\d:?\d\d)")
_STAMP = re.compile(
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<date>.+?)"
    r"(?:(?:T|,?\s+(?:at )?|(?<=[a-z]\d{4}):)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))?(?:\s*(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>.*))?$",
    re.IGNORECASE | re.DOTALL,
)
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([-+])(\d\d?):?(\d\d)?(?:\s*[\[(A-Z].*)?")
_YEAR_FIRST = ("%Y %m %d", "%Y%m%d")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d%b%Y", "%d %b %y", "%d%b%y")


def to_seconds(moments: pd.Series | pd.Index) -> np.ndarray:
    """Timestamps without a zone as seconds since 1970, with NaN for the missing."""
    return (moments.to_numpy(dtype="datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def read_dates(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """For each of `cells.text`: the time on the local clock, and the absolute time."""
    text = cells.text.tolist()
    if all(map(_LOCAL_ISO.fullmatch, text)):  # this and the next are the usual cases, and many times faster
        local = _read_iso(cells, text)
        return local, local
    zones = [found[1] for found in takewhile(bool, map(_ZONED_ISO.fullmatch, text)) if found]
    if len(zones) == len(text):
        local = _read_iso(cells, list(map(str.removesuffix, text, zones)))
        return local, local - _read_offsets(cells, np.array(zones, dtype=object), local)
    parts = cells.text.str.extract(_STAMP)
    hour, minute, second = (parts[name].astype(float).fillna(0).to_numpy() for name in ("hour", "minute", "second"))
    hour = np.where(parts["half"].isna(), hour, hour % 12 + 12 * parts["half"].isin(["p", "P"]))
    local = _read_days(cells, parts["date"]) + 3600 * hour + 60 * minute + second
    return local, local - _read_offsets(cells, np.where(parts["zone"].isna(), "", parts["zone"]), local)


def _read_iso(cells: Cells, text: list[str]) -> np.ndarray:
    local = _parse(pd.Series(text, dtype=object), "ISO8601")
    _check_all_read(cells, local)
    return local


def _parse(text: pd.Series, layout: str) -> np.ndarray:
    return to_seconds(pd.to_datetime(text, format=layout, errors="coerce", cache=False))


def _read_days(cells: Cells, dates: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(dates)
    text = pd.Series(distinct, dtype=object).str.replace(r"(?<=\d)(?:st|nd|rd|th)\b", "", regex=True)
    text = text.str.replace(r"[-/.,\s]+", " ", regex=True).str.strip()

    def read(*layouts: str) -> np.ndarray:
        return np.fmin.reduce([_parse(text, layout) for layout in layouts])[codes]

    certain = np.where(text.str.fullmatch(r"\d{6,7}").to_numpy(bool)[codes], np.nan, read(*_YEAR_FIRST, *_MONTH_NAMED))
    day_first = np.fmin(certain, read("%d %m %Y", "%d %m %y"))
    month_first = np.fmin(certain, read("%m %d %Y", "%m %d %y"))
    _check_all_read(cells, np.fmin(day_first, month_first))
    readings = [reading for reading in (day_first, month_first) if not np.isnan(reading).any()]
    remedy = "Write dates like 2024-03-01, or convert the column with pandas.to_datetime(..., format=...)."
    if not readings:
        raise DataError(
            f"Column {cells.column.name!r} mixes day-first dates, {cells.show(np.isnan(month_first))}, "
            f"with month-first ones, {cells.show(np.isnan(day_first))}. {remedy}"
        )
    # 24/03/16 to 24/03/29 are more likely two weeks of 2024 than one day in each of 14 years.
    if np.ptp(year_first := read("%y %m %d")) < np.ptp(readings[0]):
        raise DataError(
            f"Column {cells.column.name!r} has dates that could be year-first or year-last: "
            f"{cells.show(year_first != readings[0])}. {remedy}"
        )
    if (differs := readings[0] != readings[-1]).any():
        raise DataError(
            f"Column {cells.column.name!r} has dates that could be day-first or month-first: {cells.show(differs)}. "
            f"{remedy}"
        )
    return readings[0]


def _check_all_read(cells: Cells, seconds: np.ndarray) -> None:
    if (unread := np.isnan(seconds)).any():
        is_word = unread & np.isnan(cells.numbers)
        raise DataError(
            f"Column {cells.column.name!r} must hold only numbers or only dates to serve as time, but has "
            f"{cells.show(is_word if is_word.any() else unread)}. Write times like 10, 2024-03-01 or 2024-03-01 21:00."
        )


def _read_offsets(cells: Cells, zones: np.ndarray, local: np.ndarray) -> np.ndarray:
    """Seconds ahead of UTC."""
    codes, names = pd.factorize(zones)
    offsets = np.zeros(len(local))
    for code, zone in enumerate(names):
        chosen = codes == code
        offsets[chosen] = _zone_offset(zone, local[chosen])
        # One zone throughout needs no offset, as long as it is a zone and not stray text.
        if np.isnan(offsets[chosen]).any() and not (len(names) == 1 and re.fullmatch(r"[A-Z]{2,5}|", zone)):
            problem = "an unknown or unclear time zone" if zone else "a time zone on some rows, but none"
            raise DataError(
                f"Column {cells.column.name!r} has {problem} in {cells.show(np.isnan(offsets))}. "
                "End every time with its offset, as in 2024-03-01 21:00 +01:00."
            )
    return np.nan_to_num(offsets)


def _zone_offset(zone: str, local: np.ndarray) -> float | np.ndarray:
    if found := _OFFSET.fullmatch(zone):
        return (-1 if found[1] == "-" else 1) * (3600 * int(found[2]) + 60 * int(found[3] or 0))
    zone = zone.strip("()[]")
    if "/" not in zone:
        return 3600 * _ZONE_HOURS.get(zone.upper(), np.nan)
    try:
        region = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return np.nan
    whole = np.floor(local)
    zoned = pd.to_datetime(whole, unit="s").tz_localize(region, ambiguous="NaT", nonexistent="NaT")
    return whole - to_seconds(zoned.tz_convert(None))
