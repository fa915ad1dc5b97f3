"""Person-level outcomes, predicted from the persons' latent parameters within the same posterior."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import mul

import jax.numpy as jnp
import numpy as np

from ivformula.arithmetic import evaluate
from ivformula.design import Design, Outcome, Predicted
from ivformula.errors import DataError
from ivformula.language.ir import Call, Expression, Name
from ivformula.language.printing import show
from ivformula.language.values import person_quantities
from ivformula.model.arrays import Array, pytree, static
from ivformula.model.blocks import Block, coefficient_block, join
from ivformula.model.distributions import Prior
from ivformula.model.families import FAMILIES, Family
from ivformula.model.linalg import matvec
from ivformula.model.predicted import standardize
from ivformula.model.supplied import OwnFamily
from ivformula.model.traits import ROUGH_CENTER_ALLOWANCE, Traits, rough_traits
from ivformula.model.vector.traits import VectorTraits, rough_vector_traits

Latent = tuple[tuple[Expression, ...], ...]


def quantities_in(latent: Latent) -> list[Call]:
    return list(dict.fromkeys(call for factors in latent for factor in factors for call in person_quantities(factor)))


def term_columns(
    latent: Latent,
    observed: Array,
    columns: Mapping[Name | Call, Array],
    traits: Traits | VectorTraits,
    included: Array,
) -> list[Array]:
    """Each coefficient's column. Persons who are left out get harmless values in place of their quantities."""
    leaves: dict[Expression, Array] = dict(columns.items())
    traits = traits._replace(level=traits.level * included + (1 - included))
    leaves |= {call: traits.quantity(call) * included + (1 - included) for call in quantities_in(latent)}
    return [
        reduce(mul, (evaluate(factor, leaves) for factor in factors), column)
        for factors, column in zip(latent, observed, strict=True)
    ]


def regression_block(design: Design, outcome: Outcome) -> Block:
    """The coefficients and then the family's own parameters, scaled as if the rough estimates were the truth."""
    used = outcome.included
    traits = (rough_vector_traits if design.series.is_vector else rough_traits)(design, outcome.slopes)
    with np.errstate(all="ignore"):
        terms = term_columns(outcome.latent, outcome.observed.T, outcome.columns, traits, used.astype(float))
    matrix = np.array(terms).reshape(len(terms), len(used)).T[used]
    for name, column in zip(outcome.coefficients, matrix.T, strict=True):
        if not np.isfinite(column).all():
            raise DataError(f"{name} is undefined for some persons. Take logs and roots of positive quantities only.")
    for call in quantities_in(outcome.latent):
        if call.function == "icv" and traits.quantity(replace(call, function="mean"))[used].min() <= 0:
            raise DataError(
                f"{show(call)} divides by each person's mean, and some means are zero or below. "
                "Use var() or logvar(), beside mean()."
            )
    block = _scaled_block(outcome, matrix)
    # A wide prior lets the slope on an ill-measured quantity grow without limit as that quantity's SD nears zero.
    for name, factors in zip(outcome.coefficients, outcome.latent, strict=True):
        if factors:
            center, sd = block.priors[name].arguments
            block.priors[name] = Prior("normal", (center, sd / 2))
    return block


def _family(outcome: Outcome) -> Family:
    return OwnFamily(outcome.supplied) if outcome.supplied else FAMILIES[outcome.family]


def _scaled_block(outcome: Outcome, matrix: np.ndarray) -> Block:
    family, values = _family(outcome), outcome.values[outcome.included]
    scales, own = family.scales(values), family.own_parameters(outcome.name, values, matrix)
    scales = replace(scales, intercept=ROUGH_CENTER_ALLOWANCE * scales.intercept)
    if outcome.family != "ordinal":
        return join(
            [coefficient_block(standardize(Predicted("", outcome.coefficients, matrix, ()), scales, False)), own]
        )
    # The cuts stand in for an intercept, so they move with the coefficients as one would.
    means = matrix.mean(0)
    slopes = coefficient_block(standardize(Predicted("", outcome.coefficients, matrix - means, ()), scales, False))
    block = join([slopes, own])
    block.transform[len(means) :, : len(means)] = means @ slopes.transform
    return block


@pytree
class Regression:
    """Arrays have the padded persons last."""

    origin: Array
    transform: Array
    included: Array
    values: Array
    observed: Array
    columns: tuple[Array, ...]
    column_keys: tuple[Name | Call, ...] = static()
    latent: Latent = static()
    family: Family = static()
    start: int = static()  # of its block among all coefficients

    @classmethod
    def build(cls, outcome: Outcome, block: Block, start: int, slots: np.ndarray, persons: int) -> "Regression":
        # Everyone who is left out copies a person who is not, so that their masked terms stay finite.
        source = np.full(persons, np.argmax(outcome.included))
        source[slots[outcome.included]] = np.flatnonzero(outcome.included)
        included = np.isin(np.arange(persons), slots[outcome.included]).astype(float)
        columns = tuple(column[source] for column in outcome.columns.values())
        return cls(
            *(block.origin, block.transform, included, outcome.values[source], outcome.observed[source].T, columns),
            *(tuple(outcome.columns), outcome.latent, _family(outcome), start),
        )

    def log_density(self, coefficients: Array, traits: Traits | VectorTraits) -> Array:
        own = self.origin + matvec(self.transform, coefficients[self.start : self.start + len(self.origin)])
        columns = dict(zip(self.column_keys, self.columns, strict=True))
        terms = term_columns(self.latent, self.observed, columns, traits, self.included)
        predictor = sum((own[k] * term for k, term in enumerate(terms)), jnp.zeros_like(self.values))
        return self.family.log_density(self.values, predictor * self.included, own[len(terms) :]) * self.included
