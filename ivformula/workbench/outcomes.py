"""Person-level outcomes, drawn from the simulated persons' own latent parameters."""

from collections.abc import Mapping

import numpy as np

from ivformula.check.population import ByName
from ivformula.design import Design, Outcome, Predicted, person_weights
from ivformula.errors import OptionError
from ivformula.language.ir import Call
from ivformula.model.dsem import with_latent_means
from ivformula.model.persons import lvar_from_level, stack_coefficients
from ivformula.model.regressions import term_columns
from ivformula.model.residuals import Residuals
from ivformula.model.supplied import OwnFamily, call
from ivformula.model.traits import Traits
from ivformula.model.vector.traits import VectorTraits
from ivformula.vector_design import correlation_names

_LARGEST_LOG_MEAN = 30


def true_traits(
    design: Design, residuals: Residuals, values: ByName, effects: ByName, slopes: Mapping[Call, np.ndarray]
) -> Traits | VectorTraits:
    def own(predicted: Predicted, column: np.ndarray) -> np.ndarray:
        fixed = person_weights(predicted, column, design.person) @ stack_coefficients(predicted, values)
        return np.ravel(fixed + sum(effects[e.name] for e in predicted.effects if np.array_equal(e.column, column)))

    ones, repeated = np.ones(len(design.person)), design.series.response.outcomes
    predictors = [own(predicted, ones) for predicted in design.predicted if predicted.name != "bvar"]
    by_call = {each: own(design.predicted[repeated.index(each.arguments[0])], x) for each, x in slopes.items()}
    if design.series.is_vector:
        correlations = np.array([values[name] for name in correlation_names(design.series)])
        return VectorTraits.of(repeated, np.array(predictors), correlations, by_call)
    level, lvar, *process = predictors
    level = with_latent_means(design, {"level": level[:, None]}, values, effects)["level"][:, 0]
    return Traits.of(residuals, level, lvar + np.ravel(lvar_from_level(design, values)), tuple(process), by_call)


def draw_outcome(
    outcome: Outcome, traits: Traits | VectorTraits | None, values: ByName, rng: np.random.Generator
) -> np.ndarray:
    """By person, and NaN for those who miss a predictor. Ordered categories count from 1."""
    name, size = outcome.name, len(outcome.included)
    with np.errstate(all="ignore"):
        terms = list(outcome.observed.T)
        if traits is not None:
            terms = term_columns(outcome.latent, terms, outcome.columns, traits, outcome.included * 1.0)
        parts = (values[each] * np.asarray(term) for each, term in zip(outcome.coefficients, terms, strict=True))
        predictor = np.where(outcome.included, sum(parts, np.zeros(size)), 0.0)
    has_log_link = outcome.family in ("count", "gamma")
    if not (np.abs(predictor) < (_LARGEST_LOG_MEAN if has_log_link else np.inf)).all():
        raise OptionError(
            f"The prediction of {name} is undefined or too large for some simulated persons. Check the size of its "
            "coefficients, and take logs and roots of positive quantities only."
        )
    drawn: np.ndarray
    if family := outcome.supplied:
        used = outcome.included
        names = OwnFamily(family).own_parameters(name, outcome.values[used], np.ones((used.sum(), 1))).priors
        drawn = call(family, "simulate", rng, predictor, np.ravel([values[each] for each in names]), shape=(size,))
    elif outcome.family == "normal":
        drawn = rng.normal(predictor, values[f"sd[{name}]"])
    elif has_log_link:
        shape = values[f"shape[{name}]"]
        drawn = rng.gamma(shape, np.exp(predictor) / shape)
        drawn = rng.poisson(drawn) if outcome.family == "count" else drawn
    elif outcome.family == "binary":
        drawn = rng.logistic(predictor) > 0
    else:
        cuts = np.concatenate([values[f"{name}[cut{k}]"] for k in range(1, len(outcome.categories))])
        drawn = 1 + np.searchsorted(cuts, rng.logistic(predictor))
    return np.where(outcome.included, drawn, np.nan)
