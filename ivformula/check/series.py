"""Draws a residual process forward through its state-space form, the one that the likelihood filters."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from ivformula.estimate.executables import compile_soon
from ivformula.model.arrays import Array, bucket, pytree, static
from ivformula.model.linalg import congruence, diagonal, matvec, outer
from ivformula.model.processes import Gaps, matrix_power
from ivformula.model.residuals import Residuals
from ivformula.model.vector.dynamics import stationary_covariance

_NO_VARIANCE = 1e-12  # as a share of the stationary one


@pytree
class _Task:
    """Arrays are (..., rows, draws). One person's rows follow another's, since no first row is linked."""

    lvar: Array
    process: tuple[Array, ...]
    gaps: Gaps
    normals: Array
    residuals: Residuals = static()


@pytree
class _VectorTask:
    lvar: Array
    lags: Array
    correlation: Array
    gaps: Gaps
    normals: Array


def draw_series(
    residuals: Residuals,
    gap: np.ndarray,
    lvar: np.ndarray,
    process: Sequence[np.ndarray],
    rng: np.random.Generator,
    width: int,
) -> np.ndarray:
    """(rows, draws), as are the linear predictors. Draws are padded to `width`, so that one kernel serves all calls."""
    (rows, draws), (gaps, (lvar, *predictors)) = lvar.shape, _padded(gap, [lvar, *process], width)
    task = _Task(lvar, tuple(predictors), gaps, rng.standard_normal((residuals.process.order, *lvar.shape)), residuals)
    return compile_soon(_run, task).result()(task)[:rows, :draws]


def draw_vector_series(
    gap: np.ndarray,
    lvar: Sequence[np.ndarray],
    lags: Sequence[np.ndarray],
    correlation: np.ndarray,
    rng: np.random.Generator,
    width: int,
) -> np.ndarray:
    """The same for mvbind(), as (rows, outcomes, draws). `correlation` is (outcomes, outcomes, draws)."""
    (rows, draws), size, (gaps, predictors) = lvar[0].shape, len(lvar), _padded(gap, [*lvar, *lags], width)
    task = _VectorTask(
        predictors[:size],
        predictors[size:].reshape(size, size, -1, width),
        np.pad(correlation, ((0, 0), (0, 0), (0, width - draws)), "edge")[:, :, None],
        gaps,
        rng.standard_normal(predictors[:size].shape),
    )
    return compile_soon(_run_vector, task).result()(task)[:rows, :, :draws]


def _padded(gap: np.ndarray, predictors: Sequence[np.ndarray], width: int) -> tuple[Gaps, np.ndarray]:
    rows, draws = predictors[0].shape
    more_rows = 0, bucket(rows, 64) - rows
    return Gaps.of(np.pad(gap, more_rows)[:, None]), np.pad(predictors, ((0, 0), more_rows, (0, width - draws)))


def _run(task: _Task) -> Array:
    log_variance, (transition, stationary, _) = task.residuals.resolve(task.lvar, task.process, task.gaps)
    sd = jnp.exp(log_variance / 2)
    shocks = _colour(stationary - congruence(transition, stationary), task.normals)
    if task.residuals.of_innovation:
        shocks, sd = shocks * sd, sd / sd  # the NaN of a process that is not stationary stays
    return sd * _states(transition, shocks, task.gaps)[:, 0]


def _run_vector(task: _VectorTask) -> Array:
    stationary = stationary_covariance(task.lags, jnp.exp(task.lvar), task.correlation)
    transition, sd = matrix_power(task.lags, task.gaps.bits) * task.gaps.linked, jnp.sqrt(diagonal(stationary))
    shocks = sd * _colour((stationary - congruence(transition, stationary)) / outer(sd, sd), task.normals)
    return _states(transition, shocks, task.gaps)


def _states(transition: Array, shocks: Array, gaps: Gaps) -> Array:
    """(rows, state, draws)."""

    def step(state: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        move, shock, linked = row
        state = jnp.where(linked > 0, matvec(move, state), 0.0) + shock  # a NaN must not reach the next person
        return state, state

    rows = tuple(jnp.moveaxis(part, -2, 0) for part in (transition, shocks, gaps.linked))
    return jax.lax.scan(step, jnp.zeros_like(shocks[:, 0]), rows)[1]


def _colour(covariance: Array, normals: Array) -> Array:
    """A Cholesky factor times `normals`. The covariance may be singular: one step of an AR(p) has only one shock."""
    total = 0.0
    for k, normal in enumerate(normals):
        pivot = covariance[k, k]
        column = covariance[:, k] * jnp.where(pivot > _NO_VARIANCE, jax.lax.rsqrt(pivot), 0.0)
        total, covariance = total + column * normal, covariance - outer(column, column)
    return total
