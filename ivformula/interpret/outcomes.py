"""The variances in a person-level regression, whose predictors may be latent and so differ from draw to draw."""

from typing import NamedTuple

import numpy as np

from ivformula.design import Outcome
from ivformula.interpret.draws import Joint
from ivformula.interpret.own import Own, PersonParameters
from ivformula.model.persons import lvar_from_level
from ivformula.model.regressions import term_columns
from ivformula.model.residuals import Residuals
from ivformula.model.traits import Traits

LOG_LINK = ("count", "gamma")
_LOGISTIC_VARIANCE = np.pi**2 / 3


class Spread(NamedTuple):
    """Over the persons in the statement, by draw."""

    sds: list[np.ndarray]  # of each coefficient's column
    explained: np.ndarray
    total: np.ndarray  # of the latent response under a logit link, and otherwise of the outcome


class OutcomeSpread:
    def __init__(self, outcome: Outcome, parameters: PersonParameters, residuals: Residuals) -> None:
        design = parameters.design
        self.outcome, self._design, self._residuals = outcome, design, residuals
        self._intercepts = [own for own in parameters.intercepts if own.predicted.name != "bvar"]
        self._slopes = {call: Own.of(design.predicted[0], x, design.person) for call, x in outcome.slopes.items()}

    def __call__(self, joint: Joint) -> Spread:
        outcome, used = self.outcome, self.outcome.included
        observed = {key: values[used, None] for key, values in outcome.columns.items()}
        columns = term_columns(outcome.latent, outcome.observed[used].T[..., None], observed, self._traits(joint), 1.0)
        predictor = np.zeros((used.sum(), joint.size))
        for name, column in zip(outcome.coefficients, columns, strict=True):
            predictor += joint.values[name] * column
        if outcome.family in LOG_LINK:
            predictor = np.exp(predictor)
            poisson = predictor if outcome.family == "count" else 0.0
            residual = (poisson + predictor**2 / joint.values[f"shape[{outcome.name}]"]).mean(0)
        else:
            residual = joint.values[f"sd[{outcome.name}]"] ** 2 if outcome.family == "normal" else _LOGISTIC_VARIANCE
        explained = (predictor - predictor[0]).var(0, ddof=1)
        return Spread([column.std(0, ddof=1) for column in columns], explained, explained + residual)

    def _traits(self, joint: Joint) -> Traits:
        used = self.outcome.included
        level, lvar, *others = (own.values(joint) for own in self._intercepts)
        process = tuple(values[used] for values in others)
        lvar = lvar + lvar_from_level(self._design, joint.values)
        slopes = {call: own.values(joint)[used] for call, own in self._slopes.items()}
        return Traits.of(self._residuals, level[used], lvar[used], process, slopes)
