"""Each person's polynomial trend and AR order, and the rules that choose them under "auto"."""

from dataclasses import dataclass

import numpy as np

from ivformula.descriptive.choices import AUTO
from ivformula.descriptive.least_squares import Groups, Regressions, ratio
from ivformula.descriptive.moments import PersonEstimates, person_estimates, yule_walker

TREND_LEVEL = 0.025  # for each of two terms, so about 5% of persons with no trend are detrended
_LARGEST_RHO = 0.95


@dataclass(frozen=True, eq=False)
class Detrended:
    values: np.ndarray  # by row: the residual plus the person's mean
    degree: np.ndarray  # by person, as is the next
    df: np.ndarray  # the rows left over by the mean and the trend


def remove_trends(
    values: np.ndarray, person: np.ndarray, gap: np.ndarray, elapsed: np.ndarray, degree: np.ndarray
) -> Detrended:
    """Takes out each person's least-squares polynomial of their `degree`, which may be AUTO."""
    groups = Groups(person)
    if not degree.any():
        return Detrended(values, degree, groups.sizes - 1)
    deviations = groups.deviations(values)
    if (degree == AUTO).any():
        degree = np.where(degree == AUTO, _choose_degrees(deviations, person, gap, elapsed), degree)
    trends = Regressions(groups, powers(groups, elapsed, degree))
    detrended = trends.residuals(deviations) + groups.by_row(groups.mean(values))
    return Detrended(detrended, degree, groups.sizes - 1 - trends.rank)


def powers(groups: Groups, elapsed: np.ndarray, degree: np.ndarray) -> list[np.ndarray]:
    """Time and its square, centred within persons, and zero for a person whose `degree` is lower."""
    time = groups.deviations(elapsed)
    return [groups.deviations(time**power) * groups.by_row(degree >= power) for power in range(1, degree.max() + 1)]


def _choose_degrees(deviations: np.ndarray, person: np.ndarray, gap: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """The highest power of time that passes a t test with AR(1) errors.

    An ordinary t test would take inertia for a trend, and so remove it from the persons who have most of it.
    """
    from scipy import special  # slow to import, and only "auto" needs it

    groups = Groups(person)
    terms = powers(groups, elapsed, np.full(len(groups.sizes), 2))
    rho = person_estimates(Regressions(groups, terms).residuals(deviations), person, gap).rho[:, 0]
    rho += (3 + 7 * rho) / groups.sizes  # to first order, what a fitted quadratic takes off rho
    rho = np.nan_to_num(rho).clip(-_LARGEST_RHO, _LARGEST_RHO)
    carried = np.where(np.isinf(gap), 0, groups.by_row(rho) ** gap)

    def whitened(column: np.ndarray) -> np.ndarray:
        return (column - carried * np.roll(column, 1)) / np.sqrt(1 - carried**2)

    outcome, regressions = whitened(deviations), Regressions(groups, [whitened(np.ones(len(person)))])
    degree = np.zeros(len(groups.sizes), dtype=int)
    after = groups.total(regressions.residuals(outcome) ** 2)
    for power, term in enumerate(terms, start=1):
        regressions.add(whitened(term))
        before, after = after, groups.total(regressions.residuals(outcome) ** 2)
        df = groups.sizes - regressions.rank
        t = np.sqrt(ratio((before - after).clip(min=0) * df, after, otherwise=np.inf))
        # Satterthwaite's df for a standard error that rests on an estimated rho as well as an estimated variance.
        p = 2 * special.stdtr(df * (1 - rho) / (3 + rho), -t)
        degree[(df > 0) & (before > 0) & (p < TREND_LEVEL)] = power
    return degree


def choose_orders(estimates: PersonEstimates, most: int) -> np.ndarray:
    """The order from 1 to `most` with the lowest AIC, as in R's ar(). Each lag counts only the pairs that it has."""
    aic = np.zeros((len(estimates.n), most))
    for order in range(2, most + 1):
        partial = yule_walker(estimates.rho[:, :order])[:, -1]
        aic[:, order - 1] = aic[:, order - 2] + (estimates.pairs[:, order - 1] + order) * np.log1p(-(partial**2)) + 2
    return np.nanargmin(aic, axis=1) + 1
