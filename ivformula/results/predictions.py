"""The fitted mean and variance by row, from parameters and person effects by name, whichever estimator gave them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ivformula.data.by_person import varies_within
from ivformula.design import Design, Predicted
from ivformula.model.parameters import NOISE_SD, day_sd_name
from ivformula.model.persons import stack_coefficients
from ivformula.model.residuals import Residuals


class Predictors(NamedTuple):
    """Each linear predictor, as (rows, draws)."""

    mean: np.ndarray
    lvar: np.ndarray
    process: tuple[np.ndarray, ...]


def linear_predictors(
    design: Design,
    columns: tuple[Predicted, ...],
    person: np.ndarray,
    values: Mapping[str, np.ndarray],
    effects: Mapping[str, np.ndarray],
) -> Predictors:
    """For the rows of `columns`, from vectors of draws, and from one value of each effect for each person.

    A row whose `person` is -1 gets no effects.
    """
    found = {predicted.name: predicted.fixed @ stack_coefficients(predicted, values) for predicted in columns}
    bvar, own = found.pop("bvar", None), np.flatnonzero(person >= 0)
    for predicted in columns:
        for effect in predicted.effects if len(own) else ():
            added = (effect.column[own] * effects[effect.name][person[own]])[:, None]
            if bvar is not None and effect.name == "mean":
                # The level's effect is its size at the person's average bvar.
                fitted = design.predicted[-1].fixed @ stack_coefficients(design.predicted[-1], values)
                average = np.array([np.bincount(design.person, draw) for draw in fitted.T]) / np.bincount(design.person)
                added = added * np.exp((bvar[own] - average.T[person[own]]) / 2)
            found[predicted.name][own] += added
    mean, lvar, *process = found.values()
    if design.mean_in_lvar:
        of_level = np.array([not varies_within(column, design.person) for column in design.predicted[0].fixed.T], bool)
        level = columns[0].fixed[:, of_level] @ stack_coefficients(columns[0], values)[of_level]
        lvar = lvar + values[design.mean_in_lvar] * level
    return Predictors(mean, lvar, tuple(process))


def within_variance(
    design: Design, residuals: Residuals, predictors: Predictors, values: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Of a row around the person's mean: the process's stationary variance, plus any day level and noise."""
    return residuals.quantities(predictors.lvar, predictors.process)["variance"] + shared_variance(design, values)


def shared_variance(design: Design, values: Mapping[str, np.ndarray]) -> np.ndarray | float:
    """Of any day level and noise, which are the same for everyone."""
    return sum(values[name] ** 2 for name in (day_sd_name(design), NOISE_SD) if name is not None and name in values)
