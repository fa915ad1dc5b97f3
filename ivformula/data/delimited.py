"""Delimited text to a frame of text cells: the separator, the header row and the decimal mark."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd

from ivformula.data.cells import FILE_ROW
from ivformula.data.header import SAMPLE_ROWS, filled_width, find_header, too_many_cells
from ivformula.errors import DataError

_SEPARATORS = ("\t", ";", ",", "|")
_SAMPLE_NUMBERS = 1000
_SAMPLE_CHARACTERS = 2_000_000

_GROUPING = {",": r"[. '\u00a0\u202f]", ".": r"[, '\u00a0\u202f]"}  # thousands marks, by decimal mark
_NUMBER = {
    mark: re.compile(rf"[-+\u2212]?(?:\d*|[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+)(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?")
    for mark, grouping in _GROUPING.items()
}
_POINT_OR_THOUSANDS = re.compile(r"-?\d{1,3}\.\d{3}")


def read_delimited(content: bytes, file_name: str) -> pd.DataFrame:
    text = _decode(content, file_name)
    try:
        separator, sample = _find_separator(text)
    except csv.Error as error:
        raise DataError(f"{file_name!r} is not a table ({error}). Check its quotes, or save it as CSV.") from None
    header_row = find_header(sample, file_name)
    header = sample[header_row][: filled_width(sample[header_row])]
    try:
        table = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            names=range(max(map(len, sample[header_row:])) + 1),
            skiprows=header_row + 1,
            skip_blank_lines=False,  # in a single series, an empty row is a missed occasion
            skipinitialspace=True,
            dtype=object,
            na_filter=False,
        )
    except pd.errors.ParserError as error:
        raise _unparsable(str(error), file_name) from None
    table.index = pd.RangeIndex(header_row + 2, header_row + 2 + len(table), name=FILE_ROW)
    overflowing = (table.iloc[:, len(header) :].to_numpy() != "").any(axis=1)
    if overflowing.any():
        raise too_many_cells(table.index[overflowing.argmax()], file_name)
    return _with_decimal_points(table.iloc[:, : len(header)].set_axis(header, axis="columns"), separator)


def _decode(content: bytes, file_name: str) -> str:
    from charset_normalizer import from_bytes  # slow to import, and frames do not need it

    # With no sample to rank, UTF-8 wins wherever it is valid. The ranking expects prose, and misjudges tables.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(content, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise DataError(
            f"{file_name!r} is not a text file in a known encoding. Save it as CSV (UTF-8) or, if it is another "
            "kind of file, give it its own ending, such as .xlsx, .sav or .dta."
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a") + "\n"


def _find_separator(text: str) -> tuple[str, list[list[str]]]:
    """The separator that splits the most rows alike, with the first rows as it splits them."""
    head = text[:_SAMPLE_CHARACTERS]

    def split(separator: str) -> list[list[str]]:
        return list(islice(csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True), SAMPLE_ROWS))

    def rows_alike(rows: list[list[str]]) -> int:
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0)

    separator, rows = max(((mark, split(mark)) for mark in _SEPARATORS), key=lambda pair: rows_alike(pair[1]))
    if 2 * rows_alike(rows) <= rows_alike(spaced := split(" ")) > 1:
        return " ", spaced
    return separator, rows


def _with_decimal_points(table: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Numbers respelt as Python reads them, wherever the file shows what its commas and points mean."""
    spread = table.iloc[:: max(1, len(table) // _SAMPLE_NUMBERS)]
    samples = [list(dict.fromkeys(map(str.strip, column))) for column in spread.to_numpy().T]
    shown = [_decimal_marks(sample) for sample in samples]
    in_file = set().union(*shown)
    for place, (sample, in_column) in enumerate(zip(samples, shown, strict=True)):
        marks = in_file if len(in_file) == 1 or separator == "," else in_column
        if not marks and separator == ";":  # such files come from countries that write decimal commas
            if unclear := next(filter(_POINT_OR_THOUSANDS.fullmatch, sample), None):
                raise DataError(
                    f"In column {table.columns[place]!r}, {unclear} could have a decimal point or a thousands "
                    'mark. Pass the frame from pandas.read_csv(path, sep=";"), with thousands="." if that is meant.'
                )
            marks = {","}
        if marks == {","} or (marks == {"."} and re.search(rf"\d{_GROUPING['.']}\d", "\n".join(sample))):
            table.isetitem(place, _respelt(table.iloc[:, place], *marks))
    return table


def _respelt(column: pd.Series, mark: str) -> pd.Series:
    codes, distinct = pd.factorize(column)
    is_number, grouping = _NUMBER[mark].fullmatch, re.compile(_GROUPING[mark])
    cells = map(str.strip, distinct.tolist())
    plain = [grouping.sub("", cell).replace(mark, ".") if is_number(cell) else cell for cell in cells]
    return pd.Series(np.array(plain, dtype=object)[codes], column.index, dtype=object)


def _decimal_marks(cells: list[str]) -> set[str]:
    """The marks that some cell uses beyond doubt: 2,5 shows a comma, but 2,500 shows nothing."""
    return {
        mark
        for mark, other in (",.", ".,")
        if any(_NUMBER[mark].fullmatch(cell) and not _NUMBER[other].fullmatch(cell) for cell in cells if mark in cell)
    }


def _unparsable(complaint: str, file_name: str) -> DataError:
    if found := re.search(r"fields in line (\d+)", complaint):
        return too_many_cells(int(found[1]), file_name)
    found = re.search(r"starting at row (\d+)", complaint)
    place = f" in row {int(found[1]) + 1}" if found else ""
    return DataError(f"{file_name!r} has a quote{place} that is never closed. Close it or remove it.")
