"""From the draws of a derived quantity to its row of a table."""

import numpy as np

COLUMNS = ["estimate", "se", "lower", "upper"]
_LEAST_DEFINED = 0.95


def summarize(draws: np.ndarray, at_estimates: np.ndarray | None = None) -> list[float]:
    """The figures for `COLUMNS`. The estimate is the mean of the draws, unless there are maximum likelihood ones."""
    defined = draws[np.isfinite(draws)]
    # A few draws of a large-sample distribution may fall outside the stationary region.
    if len(defined) < _LEAST_DEFINED * len(draws):
        return [np.nan if at_estimates is None else float(at_estimates.mean()), np.nan, np.nan, np.nan]
    center = defined if at_estimates is None else at_estimates
    return [float(center.mean()), float(defined.std(ddof=1)), *np.quantile(defined, (0.025, 0.975)).tolist()]
