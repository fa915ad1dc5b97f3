"""The parameters of a simulation: all named, none unknown, and together possible."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ivformula.check.population import effect_roots
from ivformula.errors import OptionError, suggest
from ivformula.model.parameters import Parameters
from ivformula.results.fit import Fit
from ivformula.results.text import listing
from ivformula.workbench.arguments import named_numbers

_MOST_LISTED = 100


def read_values(argument: str, given: Any) -> dict[str, float]:
    """From numbers by name, or from a pilot fit."""
    if not isinstance(given, Fit):
        return named_numbers(argument, given)
    if not given.converged:
        raise OptionError(
            f"The pilot fit of {given.formula} did not converge, so its estimates cannot stand for the truth. "
            f"Mend the fit, or give {argument}= as numbers by name."
        )
    return named_numbers(argument, given._point_estimates())


def complete_values(given: Mapping[str, float], parameters: Parameters) -> dict[str, np.ndarray]:
    """Every parameter as one draw. Only the person effects' correlations may be left out, and are then zero."""
    names, optional = parameters.names, list(parameters.correlations)
    needed = [name for name in names if name not in optional]
    problems = [f"The model has no parameter {name!r}.{suggest(name, names)}" for name in given if name not in names]
    if missing := [name for name in needed if name not in given]:
        problems.append(f"params= has no value for {listing(missing, _MOST_LISTED)}.")
    if problems:
        zeros = f" These are zero unless given: {listing(optional, _MOST_LISTED)}." * bool(optional)
        raise OptionError(f"{' '.join(problems)} The model needs {listing(needed, _MOST_LISTED)}.{zeros}")
    values = {name: np.array([given.get(name, 0.0)]) for name in names}
    _check_ranges(given)
    _check_thresholds(given, parameters)
    if any(np.isnan(root).any() for root in effect_roots(parameters.design, values).values()):
        raise OptionError(
            f"No persons can have these correlations together: {shown(given, 'cor[')}. Move some toward zero."
        )
    return values


def shown(given: Mapping[str, float], *prefixes: str) -> str:
    return listing(f"{name} = {value:g}" for name, value in given.items() if name.startswith(prefixes))


def _check_ranges(given: Mapping[str, float]) -> None:
    for name, value in given.items():
        kind = name.partition("[")[0]
        if kind == "sd" and value < 0:
            raise OptionError(f"{name} is {value:g}, but an SD cannot be negative. Give 0 or more.")
        if kind == "shape" and value <= 0:
            raise OptionError(f"{name} is {value:g}, but a shape is positive. Give more than 0.")
        if kind in ("cor", "cov", "innovation_cor") and abs(value) > 1:
            raise OptionError(f"{name} is {value:g}, but it is a correlation. Give a value from -1 to 1.")


def _check_thresholds(given: Mapping[str, float], parameters: Parameters) -> None:
    design = parameters.design
    scales = design.measure.thresholds_by_item if design.measure else []
    for outcome in design.outcomes:
        if outcome.family == "ordinal":
            scales.append(tuple(f"{outcome.name}[cut{k}]" for k in range(1, len(outcome.categories))))
    for names in scales:
        if (np.diff([given[name] for name in names]) <= 0).any():
            raise OptionError(f"Thresholds must increase, but {shown(given, *names)}. Put them in order.")
