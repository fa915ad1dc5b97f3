"""One column, found by name and cleaned to float64 or to a categorical."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype

from ivformula.data.cells import Cells, counted, listing, natural_order, place, plain_text, read_cells
from ivformula.data.options import Codes, DataOptions
from ivformula.errors import DataError, FormulaError, suggest
from ivformula.language import ir

Values: TypeAlias = np.ndarray | pd.Categorical  # by row: numbers, the columns of a basis, or categories

_REPEATED_DIGITS = [float(digit * length) for digit in "6789" for length in range(2, 8)]
_USUAL_CODES = np.array([-9, *(sign * code for code in [*_REPEATED_DIGITS, 98, 997, 998, 9998] for sign in (1, -1))])
_BOOLEANS = {"true": 1.0, "false": 0.0}
_DATE_LIKE = r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}\b.*|\d+:\d\d.*|-?\d+ days .*"
_NUMBER_LIKE = r"[-+('=\"]*[$€£¥]? ?-?\d[\d.,'\s]*[%$€£¥]?[-)\"]?"
_MEASURE_LIKE = r"(?:[A-Z]{3} )?-?\d[\d.,]* ?\D{0,12}"
_MOST_DOSES = 8  # "5 mg" and "10 mg" are categories, but many such values are a measurement


def find_column(table: pd.DataFrame, name: ir.Name, others: Iterable[str] = ()) -> pd.Series:
    """The column of this name. `others` are further names that the user may have meant."""
    wanted = plain_text(name.name)
    if wanted not in table.columns:
        known = [*filter(None, table.columns), *others]
        message = f"There is no column {name.name!r}.{_advice(name, known)}"
        raise FormulaError(message, name.span) if name.span else DataError(message)
    column = table[wanted]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"{column.shape[1]} columns are called {name.name!r}. Rename or remove all but one.")
    return column


def _advice(name: ir.Name, known: list[str]) -> str:
    if name.span:
        source, start = name.span.source, name.span.start
        for column in sorted(known, key=len, reverse=True):
            if name.name in column and column in source[max(0, start - len(column)) : start + len(column)]:
                return f" To use the column {column!r}, put it in backticks: `{column}`."
    return suggest(name.name, known) or f" The columns are {listing(known, limit=12)}."


def clean_column(column: pd.Series, options: DataOptions, *, is_label: bool = False, is_answer: bool = False) -> Values:
    codes, settled = options.missing_codes(str(column.name))
    if holds_numbers(column):
        return check_numbers(as_floats(column, codes), column, settled)
    cells = read_cells(column, codes)
    is_word = np.isnan(cells.numbers)
    if column.dtype == "category" and not (is_answer and not is_word.all()):
        check_numbers(cells.by_row(cells.numbers), column, settled)
        levels = pd.Index([plain_text(level) for level in column.cat.categories]).unique()
        declared = _categorical(cells, np.argsort(levels.get_indexer(cells.text)), column.cat.ordered)
        is_float = column.cat.categories.dtype.kind == "f"
        return declared.rename_categories(lambda level: level.removesuffix(".0")) if is_float else declared
    if not is_word.any():
        return check_numbers(cells.by_row(cells.numbers), column, settled)
    if all(word.casefold() in _BOOLEANS for word in cells.text[is_word]):
        numbers = np.where(is_word, cells.text.str.casefold().map(_BOOLEANS), cells.numbers)
        return check_numbers(cells.by_row(numbers), column, settled)
    if is_label:
        check_numbers(cells.by_row(cells.numbers), column, settled)
    else:
        _check_words_are_categories(cells, is_word)
    return _categorical(cells, natural_order(cells.text))


def holds_numbers(column: pd.Series) -> bool:
    return is_numeric_dtype(column.dtype) and not is_complex_dtype(column.dtype)


def as_floats(column: pd.Series, codes: Codes = ()) -> np.ndarray:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isin(values, [code for code in codes if not isinstance(code, str)]), np.nan, values)


def check_numbers(values: np.ndarray, column: pd.Series, codes_settled: bool) -> np.ndarray:
    """The values, unless some are infinite or look like a code for a missing answer."""
    if (infinite := np.isinf(values)).any():
        raise DataError(
            f"Column {column.name!r} is infinite in {counted(infinite.sum(), 'row')} (first in "
            f"{place(column, infinite)}). Correct the values or leave them blank."
        )
    if not codes_settled and (suspects := far_outside(values, _USUAL_CODES)):
        coded = np.isin(values, suspects)
        shown = ", ".join(f"{code:.0f}" for code in suspects)
        raise DataError(
            f"Column {column.name!r} has {shown} in {counted(coded.sum(), 'row')} (first in {place(column, coded)}), "
            f"while its other values run from {np.nanmin(values[~coded]):g} to {np.nanmax(values[~coded]):g}. "
            f"If that marks a missing answer, list it: missing=[{shown}]. If it is real, pass missing=[], or "
            f"missing={{{column.name!r}: []}} for this column alone."
        )
    return values


def far_outside(values: np.ndarray, codes: np.ndarray) -> list[float]:
    """The codes that occur, and that the other values could hardly have reached."""
    least, most = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not np.isin(values, codes[(least <= codes) & (codes <= most)]).any():  # far faster than listing the values
        return []
    distinct = pd.unique(values)
    is_code = np.isin(distinct, codes)
    rest = distinct[~is_code & ~np.isnan(distinct)]
    if not rest.size:
        return []
    low, high = rest.min(), rest.max()
    return [
        float(code)
        for code in np.sort(distinct[is_code])
        if (code < 0 and (low >= 0 or code <= min(2 * low - high, 2 * low)))
        or (code > 0 and code >= max(2 * high - low, 2 * high))
    ]


def _check_words_are_categories(cells: Cells, is_word: np.ndarray) -> None:
    """Refuse text that would make a factor by accident."""
    name = cells.column.name
    factor = f"C({name})" if str(name).isidentifier() else f"C(`{name}`)"
    as_factor = f"If the values are categories, write {factor}."
    if (dates := cells.text.str.fullmatch(_DATE_LIKE).to_numpy(bool)).all():
        raise DataError(
            f"Column {name!r} holds dates or times, such as {cells.show(dates)}. "
            f"Pass time={name!r} to use it as elapsed days, or turn it into numbers. {as_factor}"
        )
    misspelt = is_word & cells.text.str.fullmatch(_NUMBER_LIKE).to_numpy(bool)
    measures = is_word & cells.text.str.fullmatch(_MEASURE_LIKE).to_numpy(bool)
    if misspelt.any() or measures.sum() > _MOST_DOSES:
        raise DataError(
            f"Column {name!r} has values that are not plain numbers: {cells.show(misspelt | measures)}. "
            f"Write them like 1234.5, with a decimal point and no unit or thousands mark. {as_factor}"
        )
    if not is_word.all():
        raise DataError(
            f"Column {name!r} has numbers, but also {cells.show(is_word)}. Correct the words, or list those that "
            f"mark a missing answer: missing=[{listing(cells.text[is_word].iloc[:4])}]. {as_factor}"
        )
    spelling = cells.text.str.normalize("NFKC").str.casefold().str.replace(r"\s+|\.$", "", regex=True)
    if (twins := spelling.duplicated(keep=False).to_numpy()).any():
        raise DataError(
            f"Column {name!r} has values that differ only in capitals, spaces or a full stop: {cells.show(twins)}. "
            f"Spell each one way, or write {factor} to keep them apart."
        )


def _categorical(cells: Cells, order: np.ndarray, ordered: bool = False) -> pd.Categorical:
    codes = np.append(np.argsort(order), -1)[cells.codes]
    return pd.Categorical.from_codes(codes, cells.text.iloc[order].tolist(), ordered=ordered)


def as_comparable(values: Values) -> np.ndarray:
    """Numbers that are equal where the values are equal, and NaN where they are missing."""
    return values if isinstance(values, np.ndarray) else np.where(values.codes < 0, np.nan, values.codes)


def like(values: Values, comparable: np.ndarray) -> Values:
    """The inverse of `as_comparable`."""
    if isinstance(values, np.ndarray):
        return comparable
    return pd.Categorical.from_codes(np.nan_to_num(comparable, nan=-1).astype(int), dtype=values.dtype)
