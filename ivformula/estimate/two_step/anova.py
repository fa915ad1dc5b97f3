"""F tests by term for a least-squares regression, which with a covariate is an ANCOVA."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from ivformula.estimate.two_step.regression import Equation


def f_tests(equation: Equation, terms: Sequence[tuple[str, ...]]) -> pd.DataFrame:
    """Type II: each term after all others, except its own interactions. `terms` holds each column's factors."""
    values, matrix = equation.values[equation.included], equation.matrix[equation.included]

    def unexplained(columns: np.ndarray) -> float:
        basis = np.linalg.qr(matrix[:, columns]).Q
        return float(np.sum((values - basis @ (basis.T @ values)) ** 2))

    residual, residual_df = unexplained(np.ones(len(terms), dtype=bool)), len(values) - len(terms)
    rows = {}
    for term in filter(None, dict.fromkeys(terms)):
        own = np.array([other == term for other in terms])
        others = np.array([not set(term) <= set(other) for other in terms])
        squares, df = max(unexplained(others) - unexplained(others | own), 0), int(own.sum())
        f = squares / df / (residual / residual_df)
        rows[":".join(term)] = (squares, df, residual_df, f, scipy.special.fdtrc(df, residual_df, f))
    columns = ["sum_sq", "df", "df_residual", "F", "p"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), columns)
