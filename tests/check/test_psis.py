import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from ivformula.check.psis import leave_one_out


@pytest.mark.parametrize("draws", [100, 1000, 4000])
def test_scores_are_those_of_arviz(draws):
    rng = np.random.default_rng(draws)
    densities = -50 - (rng.normal(size=(40, draws)) * np.geomspace(0.01, 4, 40)[:, None] + 1) ** 2 / 2
    log_weights, pareto_k = array_stats.psislw(densities, axis=-1)
    elpd = logsumexp(log_weights + densities, axis=1)
    assert pareto_k.min() < 0 < 1 < pareto_k.max()
    expected = [elpd, logsumexp(densities, axis=1) - np.log(draws) - elpd, pareto_k]
    np.testing.assert_allclose(leave_one_out([densities[:3], densities[3:]]).T, expected, atol=1e-9)


def test_a_tail_that_cannot_be_fitted_keeps_its_weights_and_has_no_k():
    flat, wild = np.full(400, -2.0), np.r_[np.linspace(-2, -1, 399), -2000]
    scores = leave_one_out([np.array([flat, wild])])
    assert scores["elpd"].tolist() == pytest.approx([-2, np.log(400) - 2000])
    assert scores["pareto_k"].isna().all()
