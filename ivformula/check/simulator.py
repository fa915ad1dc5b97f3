"""Outcomes for a design's rows, from parameters by name. Arrays have the draws on their last axis.

Fresh person effects come from their normal distribution, cut to the stationary region. Predictors stay as they are,
and person-level outcomes are not simulated. Rows are coded as in the design: signed differences under ssd(), and for
a latent process the answers held within their bounds, or the codes of their categories, averaged over items.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ivformula.check.answers import as_answers
from ivformula.check.dsem import draw_latent_means, draw_skipped
from ivformula.check.markov import draw_markov
from ivformula.check.population import ByName, count_draws, effect_roots, take_draws
from ivformula.check.series import draw_series
from ivformula.descriptive.least_squares import Groups
from ivformula.design import Design
from ivformula.model.parameters import NOISE_SD, day_sd_name
from ivformula.model.paths.dense import correlation_layout
from ivformula.model.persons import stack_coefficients
from ivformula.model.residuals import Residuals
from ivformula.results.dsem_values import with_dsem_mean
from ivformula.results.predictions import Predictors, linear_predictors

_REDRAWS = 200
_MOST_AT_ONCE = 16
_VALUES_AT_ONCE = 2_000_000


class Simulator:
    """`values` holds a vector of draws for each parameter, and `effects` (persons, draws) for each person effect."""

    def __init__(self, design: Design, residuals: Residuals) -> None:
        self._design, self._residuals = design, residuals
        self._persons = int(design.person[-1]) + 1
        self._effects = [effect for predicted in design.predicted for effect in predicted.effects]
        self._correlations, self._entries = correlation_layout(design)
        self._at_once = int(np.clip(_VALUES_AT_ONCE // (len(design.person) * self._state_size**2), 1, _MOST_AT_ONCE))

    def simulate(self, values: ByName, rng: np.random.Generator, effects: ByName | None = None) -> np.ndarray:
        """(rows, draws). A row is NaN if its parameters are impossible, such as a phi above 1."""
        return np.concatenate(list(self.batches(values, rng, effects)), axis=-1)

    def batches(self, values: ByName, rng: np.random.Generator, effects: ByName | None = None) -> Iterator[np.ndarray]:
        """The same, a few draws at a time, so that memory does not grow with their number."""
        for first in range(0, count_draws(values), self._at_once):
            part = slice(first, first + self._at_once)
            own = take_draws(values, part)
            yield self._outcomes(
                own, self.draw_effects(own, rng) if effects is None else take_draws(effects, part), rng
            )

    def draw_effects(self, values: ByName, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """New persons' effects. Those who find no stationary ones get NaN."""
        design, roots = self._design, effect_roots(self._design, values)
        if design.mean_in_lvar:
            roots["lvar"] += values[design.mean_in_lvar][:, None] * roots["mean"]
        drawn = np.full((len(self._effects), self._persons, count_draws(values)), np.nan)
        for k in range(drawn.shape[2] if self._effects else 0):
            one, wanted = take_draws(values, [k]), np.ones(self._persons, bool)
            root = np.array([each[k] for each in roots.values()])
            for _ in range(_REDRAWS):
                drawn[:, wanted, k] = root @ rng.standard_normal((len(self._effects), wanted.sum()))
                if not (wanted := self._not_stationary(one, self._named(drawn[..., k]))).any():
                    break
            drawn[:, wanted, k] = np.nan
        effects = self._named(drawn)
        if design.series.bvar is not None:
            # A level's effect is its size at the person's average bvar.
            bvar, groups = design.predicted[-1], Groups(design.person)
            average = np.column_stack([groups.mean(column) for column in bvar.fixed.T])
            effects["mean"] *= np.exp(average @ stack_coefficients(bvar, values) / 2)
        return effects | draw_latent_means(design, values, rng)

    def is_possible(self, values: ByName) -> np.ndarray:
        """By draw: whether persons with effects of zero are stationary, and the free correlations fit together."""
        zeros = self._named(np.zeros((len(self._effects), self._persons)))
        draws = (take_draws(values, [k]) for k in range(count_draws(values)))
        return np.array(
            [
                np.isfinite(self._correlation_root(one)).all() and not self._not_stationary(one, zeros).any()
                for one in draws
            ]
        )

    @property
    def _state_size(self) -> int:
        return self._residuals.process.order

    def _named(self, effects: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip((effect.name for effect in self._effects), effects, strict=True))

    def _not_stationary(self, one: ByName, effects: ByName) -> np.ndarray:
        """By person."""
        return np.bincount(self._design.person, ~self._is_stationary(one, effects)) > 0

    def _is_stationary(self, one: ByName, effects: ByName) -> np.ndarray:
        """By row."""
        share = self._residuals.process.innovation_share(self._predictors(one, effects).process)
        return np.broadcast_to(~np.ravel(share <= 0), self._design.person.shape)

    def _predictors(self, one: ByName, effects: ByName) -> Predictors:
        return linear_predictors(self._design, self._design.predicted, self._design.person, one, effects)

    def _all_predictors(self, values: ByName, effects: ByName) -> list[np.ndarray]:
        """Each as (rows, draws), in the design's order. The mean holds any latent means and carry-over."""
        by_draw = []
        for k in range(count_draws(values)):
            one, own = take_draws(values, [k]), take_draws(effects, k)
            mean, lvar, others = with_dsem_mean(self._design, self._residuals, self._predictors(one, own), one, own)
            by_draw.append((mean, lvar, *others))
        return [np.hstack(each) for each in zip(*by_draw, strict=True)]

    def _correlation(self, values: ByName) -> np.ndarray:
        """The residuals' free correlations, as a matrix with the draws last."""
        ones = np.ones(count_draws(values))
        return np.array([ones, 0 * ones, *(values[name] for name in self._correlations)])[self._entries]

    def _correlation_root(self, one: ByName) -> np.ndarray:
        correlation = self._correlation(one)[..., 0]
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(correlation)
        return np.full_like(correlation, np.nan)

    def _outcomes(self, values: ByName, effects: ByName, rng: np.random.Generator) -> np.ndarray:
        design, draws = self._design, [take_draws(values, [k]) for k in range(count_draws(values))]
        mean, lvar, *process = self._all_predictors(values, effects)
        if self._correlations:
            lvar = self._residuals.log_variance(lvar)
            occasion = np.unique(np.asarray(design.occasion), return_inverse=True)[1]
            roots = map(self._correlation_root, draws)
            whole = (root @ rng.standard_normal((len(root), self._persons)) for root in roots)
            outcome = mean + np.exp(lvar / 2) * np.column_stack([each[occasion, design.person] for each in whole])
        elif markov := self._residuals.conditional:
            outcome = mean + np.exp(self._residuals.log_variance(lvar) / 2) * draw_markov(
                markov, design.gap, process, rng
            )
        else:
            outcome = mean + draw_series(self._residuals, design.gap, lvar, process, rng, self._at_once)
        if design.dsem and design.dsem.carried:
            phi = self._residuals.process.correlation(tuple(process))
            for k, one in enumerate(draws):
                outcome[:, k] += draw_skipped(design, one, take_draws(effects, k), phi[:, k], rng)
        if design.new_day is not None and (name := day_sd_name(design)):
            day = np.cumsum(design.new_day) - 1
            outcome += values[name] * rng.standard_normal((day[-1] + 1, len(draws)))[day]
        if design.series.noise:
            outcome += values[NOISE_SD] * rng.standard_normal(outcome.shape)
        return as_answers(design, outcome, values, rng)
