"""A threshold AR on simulated data with gaps: inertia is stronger above a person's level than below it."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.stats import norm

import ivformula as iv

TRUTH = {"mean[Intercept]": 3.0, "sd[mean]": 1.0, "tar.below[Intercept]": 0.1, "tar.above[Intercept]": 0.7}


class Threshold:
    parameters = dict.fromkeys(["below", "above"], iv.extend.Scales(0.0, 1.0, 0.5, 0.5, 1.5))

    def log_density(self, z, previous, predictors):
        return norm.logpdf(z, jnp.tanh(jnp.where(previous < 0, *predictors)) * previous)

    def simulate(self, rng, previous, predictors):
        return rng.normal(np.tanh(np.where(previous < 0, *predictors)) * previous)

    def first_log_density(self, z, predictors):
        return norm.logpdf(z)

    def simulate_first(self, rng, predictors):
        return rng.standard_normal(predictors[0].shape)

    def quantities(self, predictors):
        return {"phi_below": jnp.tanh(predictors[0]), "phi_above": jnp.tanh(predictors[1])}


def simulate(persons=48, days=40, missing=0.15, seed=1):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((persons, days))
    below, above = np.tanh([TRUTH["tar.below[Intercept]"], TRUTH["tar.above[Intercept]"]])
    for day in range(1, days):
        z[:, day] += np.where(z[:, day - 1] < 0, below, above) * z[:, day - 1]
    y = rng.normal(TRUTH["mean[Intercept]"], TRUTH["sd[mean]"], (persons, 1)) + 0.5 * z
    rows = pd.DataFrame(np.indices(y.shape).reshape(2, -1).T, columns=["id", "time"]).assign(NA=y.ravel())
    return rows[rng.random(len(rows)) >= missing]


if __name__ == "__main__":
    print("The process passed:", ", ".join(iv.extend.check(Threshold())))
    fit = iv.fit("NA ~ (1 | id) + tar(1)", simulate(), processes={"tar": Threshold()}, seed=1)
    print(fit, fit.test("tar.above[Intercept] > tar.below[Intercept]"), f"Simulated from {TRUTH}", sep="\n\n")
