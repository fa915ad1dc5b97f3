"""How much of what is observed belongs to the person: for one answer (the ICC), an indicator, and a scale."""

import numpy as np
import pandas as pd

from ivformula.descriptive.indicators import variability
from ivformula.descriptive.least_squares import Groups
from ivformula.descriptive.moments import person_estimates

FEWEST_PERSONS = 3  # any two persons correlate 1 or -1
_ICC_GRID = 1 - np.geomspace(1, 1e-12, 200)
_REFINEMENTS = 7  # of the grid, each tenfold


def variance_components(values: np.ndarray, person: np.ndarray) -> tuple[float, float]:
    """The variances between and within persons, by REML, as in `y ~ (1|id)`. NaN if they cannot be told apart."""
    groups = Groups(person)
    present = groups.sizes > 0
    n, means, squares = groups.sizes[present], groups.mean(values)[present], (groups.deviations(values) ** 2).sum()
    if len(n) == 1 or n.max() == 1:
        return np.nan, (squares / (n[0] - 1) if n.max() > 1 else np.nan)
    if squares == 0:
        return Groups(np.zeros(len(n), dtype=int)).deviations(means).var(ddof=1), 0.0

    def profile(icc: float) -> tuple[float, float]:
        """The deviance and the within-person variance that go with an ICC."""
        weight = n / (1 + n * icc / (1 - icc))
        within = (squares + weight @ (means - np.average(means, weights=weight)) ** 2) / (len(values) - 1)
        return (len(values) - 1) * np.log(within) - np.log(weight).sum() + np.log(weight.sum()), within

    # With unequal series the deviance can have two minima, so the search is by grids.
    grid = _ICC_GRID
    for _ in range(1 + _REFINEMENTS):
        best = int(np.argmin([profile(icc)[0] for icc in grid]))
        icc, grid = grid[best], np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 21)
    within = profile(icc)[1]
    return within * icc / (1 - icc), within


def split_half(raw: np.ndarray, detrended: np.ndarray, person: np.ndarray, gap: np.ndarray) -> pd.DataFrame:
    """By indicator: the Spearman-Brown reliability from each person's earlier and later answers, and the persons in it.

    Odd and even answers would share their autocorrelated errors, and would leave no neighbours for phi and the MSSD.
    """
    groups = Groups(person)
    middle = groups.by_row(groups.starts + (groups.sizes + 1) // 2)
    row = np.arange(len(person))
    half = 2 * person + (row >= middle)
    estimates = person_estimates(detrended, half, np.where(row == middle, np.inf, gap), persons=2 * len(groups.sizes))
    # Detrending evens out the means of the two halves, so those of the raw answers are used.
    halves = {"mean": Groups(half, len(estimates.n)).mean(raw), **variability(estimates), "phi1": estimates.phi[:, 0]}
    rows = {}
    for name, both in halves.items():
        pairs = pd.DataFrame(both.reshape(-1, 2)).dropna()
        r = pairs.corr(min_periods=FEWEST_PERSONS).iloc[0, 1].clip(0, 1)
        rows[name] = {"reliability": 2 * r / (1 + r), "persons": len(pairs)}
    return pd.DataFrame.from_dict(rows, orient="index")


def scale_covariances(items: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The items' covariances within persons, between their true means, and between their observed means."""
    groups = Groups(person)
    deviations = np.array([groups.deviations(item) for item in items.T])
    within = deviations @ deviations.T / (len(person) - len(groups.sizes))
    observed = np.cov([groups.mean(item) for item in items.T])
    return within, observed - within * (1 / groups.sizes).mean(), observed


def alpha(shared: np.ndarray, total: np.ndarray) -> float:
    """The part of a sum's variance, from the covariances `total`, that its items have in common in `shared`."""
    count = len(shared)
    return count / (count - 1) * (shared.sum() - shared.trace()) / total.sum() if total.sum() > 0 else np.nan
