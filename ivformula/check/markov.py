"""Draws a user's Markov process forward with its own simulator."""

from collections.abc import Iterator, Sequence

import numpy as np

from ivformula.design import count_skipped
from ivformula.language.ir import Supplied
from ivformula.model.supplied import call


def draw_markov(
    process: Supplied, gap: np.ndarray, predictors: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """(rows, draws), as are the predictors. The steps of a gap are all drawn, with its later row's predictors."""
    z, skipped = np.empty(predictors[0].shape), count_skipped(gap)
    for step, rows in enumerate(rows_by_step(gap)):
        if step:
            z[rows] = z[rows - 1]
            for taken in range(skipped[rows].max() + 1):
                moving = rows[skipped[rows] >= taken]
                own = tuple(each[moving] for each in predictors)
                z[moving] = call(process, "simulate", rng, z[moving], own, shape=own[0].shape)
        else:
            own = tuple(each[rows] for each in predictors)
            z[rows] = call(process, "simulate_first", rng, own, shape=own[0].shape)
    return z


def rows_by_step(gap: np.ndarray) -> Iterator[np.ndarray]:
    """The first rows of all linked stretches, then their second rows, and so on, so that they advance together."""
    continues = np.append(np.isfinite(gap), False)
    rows = np.flatnonzero(~np.isfinite(gap))
    while len(rows):
        yield rows
        rows = rows[continues[rows + 1]] + 1
