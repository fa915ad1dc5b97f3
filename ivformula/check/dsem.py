"""What `latent=true` and `ar(of=outcome)` add to a simulation, given the predictors in the rows in use."""

import numpy as np

from ivformula.check.markov import rows_by_step
from ivformula.check.population import ByName
from ivformula.descriptive.least_squares import Groups
from ivformula.design import Design
from ivformula.model.persons import stack_coefficients


def draw_latent_means(design: Design, values: ByName, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Their person effects, as (persons, draws), given each person's rows of the predictor."""
    found = {}
    for x in design.dsem.latent if design.dsem else ():
        between, error = values[f"sd[{x.effect}]"] ** 2, np.exp(values[x.lvar]) / x.rows[:, None]
        reliability = between / (between + error)
        found[x.effect] = rng.normal(reliability * (x.means[:, None] - values[x.mean]), np.sqrt(reliability * error))
    return found


def draw_skipped(design: Design, one: ByName, effects: ByName, phi: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By row, for one draw: what carries over from the predictors' noise at steps with no row, and before the first."""
    linked = np.isfinite(design.gap)
    r = np.where(linked, phi ** np.where(linked, design.gap, 0).round(), 0.0)
    variance = _input_variance(design, one, effects)[design.person] * (phi**2 - r**2) / (1 - phi**2)
    total = np.sqrt(variance) * rng.standard_normal(len(r))
    for rows in rows_by_step(design.gap):
        total[rows] += np.where(linked[rows], r[rows] * total[rows - 1], 0.0)
    return total


def _input_variance(design: Design, one: ByName, effects: ByName) -> np.ndarray:
    """By person: of the sum of the carried terms, at one step."""
    assert design.dsem is not None
    mean, carried, groups = design.predicted[0], design.dsem.carried, Groups(design.person)
    persons = len(groups.sizes)
    deviations = np.array([groups.deviations(course.values) for course in carried])
    pooled = deviations @ deviations.T / max(len(design.person) - persons, 1)
    coefficients = stack_coefficients(mean, one)[:, 0]
    own = np.reshape([effects[effect.name] for effect in mean.effects], (-1, persons)).T
    slopes = np.array([course.fixed @ coefficients + (course.effects * own).sum(1) for course in carried])
    for k, course in enumerate(carried):
        if course.latent is not None:  # whose variance is a parameter
            slopes[k] *= np.sqrt(np.exp(one[design.dsem.latent[course.latent].lvar]) / pooled[k, k])
    return np.einsum("ip,ij,jp->p", slopes, pooled, slopes).clip(0)
