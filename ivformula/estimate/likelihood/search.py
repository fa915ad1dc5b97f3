"""Finds a likelihood's maximum and shows that it is one: BFGS to get near, then Newton's method to be sure."""

from typing import NamedTuple

import numpy as np

from ivformula.estimate.climb import Objective, climb
from ivformula.estimate.likelihood.cholesky import Cholesky
from ivformula.estimate.likelihood.surface import Surface

FLAT = 1e-3  # the curvature below which a coordinate of order 1 is not determined
SAME_HEIGHT = 1e-5  # log-likelihoods that the search does not tell apart

_NEGLIGIBLE_SDS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # tried in turn; the likelihood decides
_FARTHEST = 1e3
_SETTLED = 1e-11  # the log-likelihood that is left to gain
_ROUNDING = 1e-6  # what may be left where rounding stops all further progress
_SAME_CURVATURE = 1e-6  # a gain that moves no estimate by more than a thousandth or so of its standard error
_MAX_ROUNDS = 40


class Summit(NamedTuple):
    vector: np.ndarray
    value: float
    free: np.ndarray  # which coordinates were searched
    information: np.ndarray  # minus the Hessian in those
    converged: bool
    heading: np.ndarray  # the Newton step that was left


def find_summit(surface: Surface, coordinates: Cholesky, start: np.ndarray) -> Summit:
    return settle(surface, coordinates, approach(surface, start, tolerance=1e-8))


def approach(surface: Surface, start: np.ndarray, tolerance: float) -> np.ndarray:
    """Until less than `tolerance` is left to gain."""
    free = np.arange(len(start)) >= surface.profiled
    vector = start.copy()
    if free.any():
        vector[free] = climb(_restrict(surface.roam, start, free), start[free], tolerance, steps=500)[0]
    return vector


def polish(surface: Surface, vector: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Steps with a curvature that is already known, so that `settle` need find its own only once."""
    objective = _restrict(surface.near(vector), vector, np.ones(len(vector), bool))
    return _follow(objective, (vector, *objective(vector)), covariance)[0]


def settle(surface: Surface, coordinates: Cholesky, vector: np.ndarray) -> Summit:
    """From near the top to the top. If that is on the boundary, the coordinates there are held at exactly zero."""
    free = np.arange(len(vector)) >= surface.profiled
    summit = _newton(surface, vector, free)
    for negligible in _NEGLIGIBLE_SDS if summit.converged else ():
        edge = coordinates.on_boundary(summit.vector, negligible)
        held = coordinates.held(edge)
        if held.any() and surface.near(edge)(edge)[0] > summit.value - SAME_HEIGHT:
            return _newton(surface, edge, free & ~held)
    return summit


def _newton(surface: Surface, start: np.ndarray, free: np.ndarray) -> Summit:
    vector, heading, converged = start.copy(), np.zeros(len(start)), False
    for _ in range(_MAX_ROUNDS):
        objective, point = _restrict(surface.near(vector), vector, free), vector[free]
        value, gradient = objective(point)
        information = surface.information(vector, free)
        if not (np.isfinite(value) and np.isfinite(information).all()):
            break
        sizes, directions = np.linalg.eigh(information)
        inverse = (directions / np.maximum(np.abs(sizes), FLAT**2)) @ directions.T
        heading[free] = inverse @ gradient
        before, saddle = value, sizes.min(initial=0) < -FLAT
        if saddle:
            uphill = directions[:, 0] * np.copysign(1 / np.sqrt(1 - sizes[0]), directions[:, 0] @ gradient)
            point, value, gradient = _ascend(objective, point, uphill, value) or (point, value, gradient)
        point, value, left = _follow(objective, (point, value, gradient), inverse)
        vector[free] = point
        if value - before < _SAME_CURVATURE:
            converged = bool(left < _ROUNDING and not saddle)
            break
    return Summit(vector, value, free, information, converged, heading)


def _follow(
    objective: Objective, start: tuple[np.ndarray, float, np.ndarray], inverse: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Steps with one curvature, which are cheap beside a new one. Gives the point, its value, and the gain left."""
    point, value, gradient = start
    for _ in range(20):
        left = gradient @ inverse @ gradient / 2
        if not left >= _SETTLED or not (higher := _ascend(objective, point, inverse @ gradient, value)):
            break
        point, value, gradient = higher
    return point, value, left


def _ascend(
    objective: Objective, point: np.ndarray, step: np.ndarray, value: float
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """The first of ever shorter steps that gains."""
    step = step / max(1, np.abs(step).max() / 2)
    for _ in range(8):
        new_value, gradient = objective(point + step)
        if new_value > value:
            return point + step, new_value, gradient
        step = step / 4
    return None


def _restrict(objective: Objective, vector: np.ndarray, free: np.ndarray) -> Objective:
    """A function of the free coordinates, which is NaN wherever it cannot be trusted."""
    fixed = vector.copy()

    def restricted(point: np.ndarray) -> tuple[float, np.ndarray]:
        if np.abs(point).max(initial=0) < _FARTHEST:
            whole = fixed.copy()
            whole[free] = point
            value, gradient = objective(whole)
            if np.isfinite(value) and np.isfinite(gradient[free]).all():
                return value, gradient[free]
        return np.nan, np.full(len(point), np.nan)

    return restricted
