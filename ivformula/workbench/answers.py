"""From the simulator's rows to the columns of a diary. They are labelled by the rows of the table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ivformula.check.answers import as_answers, item_answers
from ivformula.check.population import ByName
from ivformula.data.prepare import Prepared
from ivformula.workbench.inverse import Inverse


def answer_columns(
    prepared: Prepared,
    inverses: Sequence[Inverse],
    latent: np.ndarray,
    values: ByName,
    rounding: float | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """`latent` holds one draw."""
    design, rows = prepared.design, prepared.source_rows
    if design.measure and design.measure.thresholds:
        found = np.hstack([codes + 1 for codes in item_answers(design.measure, latent, values, rng)])
    elif design.series.response.family == "ssd":
        found, rows = _random_walk(prepared, latent[:, 0]), prepared.recipe.fitted.panel.source_rows
    else:
        found = as_answers(design, latent, values, rng)
    columns = {}
    for inverse, own in zip(inverses, found.reshape(len(rows), -1).T, strict=True):
        bounds = inverse(np.array([bound for _, bound in design.series.response.options]))
        columns[inverse.column] = _rounded(inverse(own), rounding, bounds) if rounding else inverse(own)
    return pd.DataFrame(columns, rows)


def _random_walk(prepared: Prepared, differences: np.ndarray) -> np.ndarray:
    """By row of the panel. ssd() has no level, so a row with no difference starts at zero."""
    steps = pd.Series(differences, prepared.source_rows).reindex(prepared.recipe.fitted.panel.source_rows)
    return steps.fillna(0.0).groupby(steps.isna().cumsum()).cumsum().to_numpy()


def _rounded(answers: np.ndarray, step: float, bounds: np.ndarray) -> np.ndarray:
    rounded = (np.round(answers / step) * step).round(12)  # 0.3, not 0.30000000000000004
    for bound in bounds:  # an answer neither leaves a bound nor crosses it
        rounded[(rounded - bound) * (answers - bound) <= 0] = bound
    return rounded
