"""Draws a user's Markov process forward with its own simulator."""

from collections.abc import Iterator, Sequence

import numpy as np

from ivformula.language.ir import Supplied
from ivformula.model.supplied import call


def draw_markov(
    process: Supplied, gap: np.ndarray, predictors: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """(rows, draws), as are the predictors."""
    z = np.empty(predictors[0].shape)
    for step, rows in enumerate(rows_by_step(gap)):
        own = tuple(each[rows] for each in predictors)
        if step:
            z[rows] = call(process, "simulate", rng, z[rows - 1], own, shape=own[0].shape)
        else:
            z[rows] = call(process, "simulate_first", rng, own, shape=own[0].shape)
    return z


def rows_by_step(gap: np.ndarray) -> Iterator[np.ndarray]:
    """The first rows of all linked stretches, then their second rows, and so on, so that they advance together."""
    continues = np.append(np.isfinite(gap), False)
    rows = np.flatnonzero(~np.isfinite(gap))
    while len(rows):
        yield rows
        rows = rows[continues[rows + 1]] + 1
