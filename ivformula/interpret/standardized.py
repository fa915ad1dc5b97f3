"""Standardised estimates: within-person effects by each person's own SDs, and the rest by SDs between persons."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ivformula.interpret.draws import Joint, Quantity, summarize_over_draws
from ivformula.interpret.outcomes import LOG_LINK, OutcomeSpread
from ivformula.interpret.own import Own, PersonParameters
from ivformula.interpret.tables import COLUMNS
from ivformula.interpret.within import WithinPersons, mean_over_persons
from ivformula.language.supplied_scope import in_density, refuse_supplied
from ivformula.noted_table import NotedTable
from ivformula.results.dsem import refuse_dsem
from ivformula.results.measured import notes_on_scale

if TYPE_CHECKING:
    from ivformula.results.fit import Fit

MEANINGS = {
    "within": "each person's own slope (with any moderators), times their SD of the predictor over their SD of the "
    "outcome, then averaged",
    "within, predictor only": "each person's own slope (with any moderators), times their SD of the predictor, "
    "then averaged",
    "moderator": "the change in the standardised within-person slope for one SD, between persons, of the moderator",
    "between": "times the predictor's SD between persons, over that of the level, slope, lvar, phi or outcome",
    "between, latent response": "the same, with the SD of the logistic variable behind the categories",
    "between, predictor only": "the change, on the scale of the model, for one SD of the predictor between persons",
    "average phi": "the mean over persons of phi itself, with the link undone",
    "correlation": "as in summary(), since it has no unit",
    "no": "as in summary(), in the units of the data",
}


def standardized_summary(fit: Fit) -> pd.DataFrame:
    """The estimates in units of SDs, by parameter: estimate, se, lower, upper (95%), and how it was `standardized`.

    A within-person effect is standardised for each person in each draw, and then averaged over persons. An effect
    of a person-level predictor takes the SDs between persons. Intercepts and SDs stay as they are.
    """
    refuse_supplied("summary(standardize=True)", *in_density(fit.formula))
    refuse_dsem(fit._prepared.design, "summary(standardize=True)")
    table = fit.summary()[COLUMNS]
    figures = dict(zip(table.index, table.to_numpy().tolist(), strict=True))
    how = {name: "correlation" if name.startswith(("cor[", "cov[")) else "no" for name in table.index}
    standardizer = _Standardizer(fit)
    intercepts = set(standardizer.intercepts())
    for name, meaning, found in summarize_over_draws(fit, standardizer, *standardizer.within.cost):
        if name not in intercepts:
            figures[name], how[name] = found, meaning
    result = NotedTable(list(figures.values()), table.index, COLUMNS)
    result["standardized"] = list(how.values())
    result.notes = [f"{key}: {meaning}." for key, meaning in MEANINGS.items() if key in how.values()]
    if fit.method == "nuts" and {"within", "within, predictor only", "average phi"} & set(how.values()):
        result.notes.append("An average over persons describes those in the data. Take tests from summary().")
    result.notes += notes_on_scale(fit._prepared.design)
    return result


class _Standardizer:
    def __init__(self, fit: Fit) -> None:
        self._design, residuals = fit._prepared.design, fit._compiled.residuals
        self._parameters = PersonParameters(self._design, fit._prepared.recipe.layouts)
        self.within = WithinPersons(self._parameters, residuals)
        self._outcomes = [OutcomeSpread(outcome, self._parameters, residuals) for outcome in self._design.outcomes]
        self._sds = {own: self.within.sd(own) for slopes in self._parameters.slopes for own in slopes}

    def intercepts(self) -> Iterator[str]:
        """Coefficients that are a group's own value and no difference, as those of 0 + group and of group:x are."""
        for predicted, slopes in zip(self._design.predicted, self._parameters.slopes, strict=True):
            yield from _cell_values(predicted.fixed, predicted.coefficients)
            for own in slopes:
                yield from _cell_values(own.known, predicted.coefficients)
        for outcome in self._design.outcomes:
            observed = outcome.observed[outcome.included] * [not factors for factors in outcome.latent]
            yield from _cell_values(observed, outcome.coefficients)

    def __call__(self, joint: Joint) -> Iterator[Quantity]:
        parts, (of_mean, *others) = self.within.parts(joint), self._parameters.slopes
        for own in of_mean:
            yield from self._slope(own, self._sds[own] / np.sqrt(parts.explained + parts.residual), "within", joint)
        # A variance or a phi has no residual of its own from one occasion to the next, so no SD to divide by.
        for own in (own for slopes in others for own in slopes):
            yield from self._slope(own, self._sds[own], "within, predictor only", joint)
        for own in self._parameters.intercepts:
            yield from self._intercept(own, joint)
        for predicted, phi in zip(self._design.predicted[2:], parts.phi, strict=False):
            if (name := f"{predicted.name}[Intercept]") in predicted.coefficients:
                yield Quantity(name, "average phi", mean_over_persons(phi))
        if coupling := self._design.mean_in_lvar:
            level, lvar = (self._sd_between(own, joint) for own in self._parameters.intercepts[:2])
            yield Quantity(coupling, "between", joint.values[coupling] * level / lvar)
        for spread in self._outcomes:
            yield from _outcome(spread, joint)

    def _slope(self, own: Own, scale: np.ndarray, meaning: str, joint: Joint) -> Iterator[Quantity]:
        for name, sd in own.terms():
            if not sd:
                yield Quantity(name, meaning, mean_over_persons(own.values(joint) * scale))
            elif own.effect:
                yield Quantity(name, "between", joint.values[name] * sd / self._sd_between(own, joint))
            else:
                yield Quantity(name, "moderator", joint.values[name] * sd * mean_over_persons(scale))

    def _intercept(self, own: Own, joint: Joint) -> Iterator[Quantity]:
        # With no person effect, the predictors are all that differs, and a lone one would always come out as 1.
        meaning, scale = ("between", self._sd_between(own, joint)) if own.effect else ("between, predictor only", 1.0)
        yield from (Quantity(name, meaning, joint.values[name] * sd / scale) for name, sd in own.terms() if sd)

    def _sd_between(self, own: Own, joint: Joint) -> np.ndarray:
        return np.sqrt(self._parameters.variances(own, joint)[1])


def _cell_values(columns: np.ndarray, names: tuple[str, ...]) -> list[str]:
    """The indicators among the columns, if several of them together stand in for a constant."""
    indicators = np.flatnonzero(np.isin(columns, (0, 1)).all(0) & columns.any(0))
    if not len(indicators) or columns[:, indicators].all(0).any():
        return []
    weights = np.linalg.lstsq(columns[:, indicators], np.ones(len(columns)))[0]
    spans_constant = np.allclose(columns[:, indicators] @ weights, 1)
    return [names[j] for j in indicators[np.abs(weights) > 0.5]] if spans_constant else []


def _outcome(spread: OutcomeSpread, joint: Joint) -> Iterator[Quantity]:
    outcome, (sds, _, total) = spread.outcome, spread(joint)
    meaning, scale = "between" if outcome.family == "normal" else "between, latent response", np.sqrt(total)
    if outcome.family in LOG_LINK:
        meaning, scale = "between, predictor only", np.ones(joint.size)
    for name, sd in zip(outcome.coefficients, sds, strict=True):
        if name != f"{outcome.name}[Intercept]":
            yield Quantity(name, meaning, joint.values[name] * sd / scale)
