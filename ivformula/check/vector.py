"""The simulator for mvbind(), whose outcomes are (rows, outcomes, draws)."""

import numpy as np

from ivformula.check.population import ByName
from ivformula.check.series import draw_vector_series
from ivformula.check.simulator import Simulator
from ivformula.design import Design
from ivformula.model.linalg import identity
from ivformula.model.residuals import Residuals
from ivformula.model.vector.dynamics import correlation_matrix, stationary_covariance
from ivformula.vector_design import correlation_names, split


class VectorSimulator(Simulator):
    @property
    def _state_size(self) -> int:
        return len(self._design.series.response.outcomes)

    def _correlation(self, values: ByName) -> np.ndarray:
        pairs = np.array([values[name] for name in correlation_names(self._design.series)])
        return correlation_matrix(pairs, self._state_size)

    def _is_stationary(self, one: ByName, effects: ByName) -> np.ndarray:
        size, (mean, lvar, others) = self._state_size, self._predictors(one, effects)
        lags = np.reshape(split(self._design.series, [mean, lvar, *others]).lags, (size, size, -1))
        changes = (np.diff(lags, prepend=np.nan) != 0).any((0, 1))  # most models have one matrix a person
        found = stationary_covariance(lags[..., changes], np.ones((size, 1)), identity(lags))
        return np.isfinite(found[0, 0])[np.cumsum(changes) - 1]

    def _outcomes(self, values: ByName, effects: ByName, rng: np.random.Generator) -> np.ndarray:
        design = self._design
        mean, lvar, lags = split(design.series, self._all_predictors(values, effects))
        residuals = draw_vector_series(design.gap, lvar, lags, self._correlation(values), rng, self._at_once)
        return np.stack(mean, axis=1) + residuals


def simulator_for(design: Design, residuals: Residuals) -> Simulator:
    return (VectorSimulator if design.series.is_vector else Simulator)(design, residuals)
