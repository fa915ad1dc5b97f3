"""Joint draws of the parameters and person effects, and the way from a function of them to a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ivformula.design import Design, Effect, Predicted
from ivformula.interpret.tables import summarize
from ivformula.model.persons import stack_coefficients

if TYPE_CHECKING:
    from ivformula.results.fit import Fit

MOST_DRAWS = 4000
FEWER_DRAWS = 1000  # where each draw takes a pass over the rows
_CELLS_AT_ONCE = 100_000  # small batches stay in the cache
_LEAST_AT_ONCE = 16


class Joint(NamedTuple):
    values: Mapping[str, np.ndarray]  # by parameter: (draws,)
    effects: Mapping[str, np.ndarray]  # by effect: (persons, draws)

    @property
    def size(self) -> int:
        return len(next(iter(self.values.values())))

    def take(self, draws: slice) -> Joint:
        return Joint(*({name: array[..., draws] for name, array in part.items()} for part in self))

    def coefficients(self, predicted: Predicted) -> np.ndarray:
        """(coefficients, draws)."""
        return stack_coefficients(predicted, self.values)


class Quantity(NamedTuple):
    name: str
    meaning: str
    draws: np.ndarray


def effect_variance(design: Design, effect: Effect, joint: Joint) -> np.ndarray:
    """By draw. Under bvar(), the level's is the mean over persons, each at their own average predictors."""
    if effect.name != "mean" or design.series.bvar is None:
        return joint.values[f"sd[{effect.sd}]"] ** 2
    bvar = design.predicted[-1]
    averages = np.array([np.bincount(design.person, column) for column in bvar.fixed.T]) / np.bincount(design.person)
    return np.exp(averages.T @ joint.coefficients(bvar)).mean(0)


def summarize_over_draws(
    fit: Fit, compute: Callable[[Joint], Iterator[Quantity]], cells: int, most: int
) -> list[tuple[str, str, list[float]]]:
    """Each quantity's name, meaning and figures, from `most` draws or fewer. A draw takes `cells` numbers."""
    joint = Joint(*fit._joint_draws())
    joint = joint.take(slice(None, None, -(-joint.size // most)))
    if fit.method == "nuts":
        return [(name, meaning, summarize(draws)) for name, meaning, draws in _in_batches(compute, joint, cells)]
    values = {name: np.full(joint.size, value) for name, value in fit._point_estimates().items()}
    fitted = joint._replace(values=values)
    drawn = _in_batches(compute, _with_drawn_sds(fit._prepared.design, joint, fitted), cells)
    return [
        (name, meaning, summarize(draws, center.draws))
        for (name, meaning, draws), center in zip(drawn, _in_batches(compute, fitted, cells), strict=True)
    ]


def _with_drawn_sds(design: Design, joint: Joint, fitted: Joint) -> Joint:
    """Empirical Bayes effects take the estimates as known, so their draws do not go with those of the parameters.

    Each draw's SD stretches them, to restore that doubt. Their average is held still, as the coefficient's own
    draws already carry it.
    """
    effects = {}
    for effect in (effect for predicted in design.predicted for effect in predicted.effects):
        drawn, estimated = (effect_variance(design, effect, each) for each in (joint, fitted))
        own, stretch = joint.effects[effect.name], np.sqrt(drawn / np.where(estimated > 0, estimated, np.inf))
        effects[effect.name] = own.mean() + (own - own.mean(0)) * stretch
    return joint._replace(effects=effects)


def _in_batches(compute: Callable[[Joint], Iterator[Quantity]], joint: Joint, cells: int) -> list[Quantity]:
    size = max(_CELLS_AT_ONCE // cells, _LEAST_AT_ONCE)
    with np.errstate(all="ignore"):  # undefined draws are counted when they are summarised
        batches = [list(compute(joint.take(slice(start, start + size)))) for start in range(0, joint.size, size)]
    return [
        parts[0]._replace(draws=np.concatenate([part.draws for part in parts])) for parts in zip(*batches, strict=True)
    ]
