"""From parameters by name back to the population that the likelihood takes."""

from collections.abc import Mapping

import numpy as np

from ivformula.design import Design
from ivformula.model.likelihood import Population
from ivformula.model.parameters import NOISE_SD, Parameters, day_sd_name, effect_sd_name
from ivformula.model.residuals import Shared

ByName = Mapping[str, np.ndarray]

_ROUNDING = 1e-8


def effect_roots(design: Design, values: ByName) -> dict[str, np.ndarray]:
    """By effect, (draws, effects): its row of a square root of the effects' covariance, in the user's units.

    A level with bvar() has an SD of 1, and lvar(mean(y)) is left out. Impossible correlations give NaN.
    """
    effects = [effect for predicted in design.predicted for effect in predicted.effects]
    correlation = np.tile(np.eye(len(effects)), (count_draws(values), 1, 1))
    for i, j in zip(*np.triu_indices(len(effects), 1), strict=True):
        correlation[:, i, j] = correlation[:, j, i] = values.get(f"cor[{effects[i].name}, {effects[j].name}]", 0.0)
    sizes, directions = np.linalg.eigh(correlation)  # unlike Cholesky's method, it allows a perfect correlation
    root = directions * np.sqrt(np.where(sizes > -_ROUNDING, sizes.clip(0), np.nan))[:, None]
    return {
        effect.name: root[:, k] * (values[name][:, None] if (name := effect_sd_name(design, effect)) else 1.0)
        for k, effect in enumerate(effects)
    }


def populations(parameters: Parameters, values: ByName) -> list[Population]:
    """One for each draw. This undoes `Parameters.report`."""
    design, (origin, transform), size = parameters.design, parameters.coefficient_map, len(parameters.effects)
    coefficients = np.linalg.solve(transform, [values[name] for name in parameters.block.priors] - origin[:, None])
    roots = internal_effects(parameters, effect_roots(design, values), (count_draws(values), size))
    shared = [values.get(name or "") for name in (day_sd_name(design), NOISE_SD)]
    return [
        Population(own, roots[:, k, :, None], Shared(*(None if sd is None else sd[k] for sd in shared)))
        for k, own in enumerate(coefficients.T)
    ]


def internal_effects(parameters: Parameters, effects: ByName, shape: tuple[int, ...]) -> np.ndarray:
    """(effects, *shape), from arrays of that shape by name. This undoes `Parameters.report_effects`."""
    stacked = np.array([effects[effect.name] for effect in parameters.effects]).reshape(len(effects), *shape)
    return np.tensordot(np.linalg.inv(parameters.effect_transform), stacked, 1)


def average(draws: list[Population]) -> Population:
    """The effects' covariance is averaged as a matrix, so that the origin of a slope's predictor plays no part."""
    coefficients, roots, shared = zip(*draws, strict=True)
    covariance = np.einsum("kijx,kljx->il", np.array(roots), np.array(roots)) / len(draws)
    sds = (None if each[0] is None else np.mean(each) for each in zip(*shared, strict=True))
    return Population(np.mean(coefficients, 0), np.linalg.cholesky(covariance)[..., None], Shared(*sds))


def count_draws(values: ByName) -> int:
    return len(next(iter(values.values())))


def take_draws(arrays: ByName, draws: int | slice | list[int] | np.ndarray) -> dict[str, np.ndarray]:
    return {name: array[..., draws] for name, array in arrays.items()}


def spread_out(total: int, most: int) -> np.ndarray:
    """At most so many draws, evenly from all chains."""
    return np.linspace(0, total, min(total, most), endpoint=False).astype(int)
