"""The headline model, hand-written for four samplers as an expert would: exact across gaps, and each person effect
centred once the series is long enough to measure it.

Each runs four chains of 1,000 draws on every core, after its own usual warm-up. It gives the draws of `NAMES`, and
the seconds that should not count: Stan's one-off C++ build.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
CORES = min(4, os.cpu_count())
LOWER = np.tril_indices(4, -1)
# Every peer orders a person's effects as: level, log variance, slope, atanh(phi).
NAMES = ["level", "lvar", "slope", "ar", "lvar_gender", "lvar_neuroticism"]
NAMES += ["sd_level", "sd_lvar", "sd_slope", "sd_ar"] + [f"cor_{i}{j}" for i, j in zip(*LOWER, strict=True)]


def arrays(frame):
    g, y, day = frame["id"].to_numpy(), frame["NA"].to_numpy(), frame["day"].to_numpy()
    first = np.r_[True, g[1:] != g[:-1]]
    gap = np.where(first, 0, np.r_[0, np.diff(day)])
    z = frame.groupby("id")[["gender", "neuroticism"]].first().to_numpy()
    return SimpleNamespace(
        g=g,
        y=y,
        x=(day - day.mean()) / day.std(),
        gap=gap,
        z=z - z.mean(0),
        n=g.max() + 1,
        first=np.flatnonzero(first),
        adj=np.flatnonzero(gap == 1),
        far=np.flatnonzero(gap > 1),
        loc=np.array([y.mean(), 0, 0, 0]),
        scale=np.array([2.5 * y.std(), 5, 2.5 * y.std(), 1]),
        tau=np.array([y.std(), 2, y.std(), 1]),
        centred=2 + int(day.max() >= 40) + int(day.max() >= 200),
    )


def population(b0, bz, tau, chol):
    cor = chol @ np.swapaxes(chol, -1, -2)
    return np.concatenate([b0, bz, tau, cor[..., LOWER[0], LOWER[1]]], axis=-1)


def log_density(xp, a, b0, bz, chol, z):
    """Person effects and likelihood; `xp` is jax.numpy or pytensor.tensor."""
    total, u, w = 0.0, [], []
    for k in range(4):
        m = b0[k] + sum(chol[k, j] * w[j] for j in range(k)) + (xp.dot(a.z, bz) if k == 1 else 0)
        w.append((z[k] - m) / chol[k, k] if k < a.centred else z[k])
        u.append(z[k] if k < a.centred else m + chol[k, k] * z[k])
        total += -0.5 * xp.sum(w[k] ** 2) - (a.n * xp.log(chol[k, k]) if k < a.centred else 0)
    phi, precision = xp.tanh(u[3]), xp.exp(-u[1])
    e = a.y - u[0][a.g] - u[2][a.g] * a.x
    g, gf = a.g[a.adj], a.g[a.far]
    r = phi[gf] ** a.gap[a.far]
    total -= 0.5 * xp.sum(np.bincount(a.g) * u[1] + np.bincount(g, minlength=a.n) * xp.log1p(-(phi**2)))
    total -= 0.5 * xp.sum(e[a.first] ** 2 * precision)
    total -= 0.5 * xp.sum((e[a.adj] - phi[g] * e[a.adj - 1]) ** 2 * (precision / (1 - phi**2))[g])
    return total - 0.5 * xp.sum((e[a.far] - r * e[a.far - 1]) ** 2 * precision[gf] / (1 - r**2) + xp.log1p(-(r**2)))


def stan(a, seed):
    import cmdstanpy

    build = Path(tempfile.gettempdir()) / "diary-stan" / "diary.stan"
    if not build.exists():
        build.parent.mkdir()
        build.write_text((HERE / "diary.stan").read_text())
    begin = time.perf_counter()
    model = cmdstanpy.CmdStanModel(stan_file=build, stanc_options={"O1": True})
    building = time.perf_counter() - begin
    data = {
        "N": len(a.y),
        "n": a.n,
        "g": a.g + 1,
        "y": a.y,
        "x": a.x,
        "Z": a.z,
        "F": len(a.first),
        "first": a.first + 1,
        "A": len(a.adj),
        "adj": a.adj + 1,
        "B": len(a.far),
        "far": a.far + 1,
        "gap": a.gap[a.far],
        "centred": [int(k < a.centred) for k in range(4)],
    }
    fit = model.sample(data, chains=4, parallel_chains=CORES, seed=seed, show_progress=False)
    draws = [fit.stan_variable(name) for name in ("b0", "bz", "tau", "L")]
    return population(*draws).reshape(4, 1000, -1), building


def numpyro(a, seed):
    import numpyro as npy

    npy.set_host_device_count(4)
    npy.enable_x64()
    import jax
    import numpyro.distributions as dist

    def model():
        b0 = npy.sample("b0", dist.Normal(a.loc, a.scale))
        bz = npy.sample("bz", dist.Normal(np.zeros(2), 2.5))
        tau = npy.sample("tau", dist.HalfNormal(a.tau))
        chol = npy.sample("L", dist.LKJCholesky(4, 2.0))
        z = npy.sample("z", dist.ImproperUniform(dist.constraints.real, (), (4, a.n)))
        npy.factor("rest", log_density(jax.numpy, a, b0, bz, tau[:, None] * chol, z))

    mcmc = npy.infer.MCMC(npy.infer.NUTS(model), num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
    mcmc.run(jax.random.key(seed))
    draws = mcmc.get_samples(group_by_chain=True)
    return population(*(np.asarray(draws[name]) for name in ("b0", "bz", "tau", "L"))), 0.0


def nutpie(a, seed):
    import nutpie as npie
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        b0 = pm.Normal("b0", a.loc, a.scale)
        bz = pm.Normal("bz", 0, 2.5, shape=2)
        chol, _, _ = pm.LKJCholeskyCov("cov", n=4, eta=2.0, sd_dist=pm.HalfNormal.dist(a.tau))
        pm.Deterministic("C", chol)
        pm.Potential("rest", log_density(pt, a, b0, bz, chol, pm.Flat("z", shape=(4, a.n))))
    trace = npie.sample(
        npie.compile_pymc_model(model), chains=4, cores=CORES, draws=1000, seed=seed, progress_bar=False
    )
    b0, bz, chol = (trace["posterior"][name].to_numpy() for name in ("b0", "bz", "C"))
    tau = np.linalg.norm(chol, axis=-1)
    return population(b0, bz, tau, chol / tau[..., None]), 0.0


def jags(a, seed):
    """BUGS-style Gibbs sampling, the engine of the 2012 paper. Its covariance prior is a Wishart."""
    with tempfile.TemporaryDirectory() as folder:
        rows = pd.DataFrame({"g": a.g + 1, "y": a.y, "x": a.x, "gap": a.gap, "z1": a.z[a.g, 0], "z2": a.z[a.g, 1]})
        rows.to_csv(f"{folder}/rows.csv", index=False)
        subprocess.run(
            ["Rscript", HERE / "diary_jags.R", folder, str(seed), str(CORES)], check=True, capture_output=True
        )
        return np.loadtxt(f"{folder}/draws.txt").reshape(4, 1000, -1), 0.0


ENGINES = {"numpyro": numpyro, "nutpie": nutpie, "stan": stan, "jags": jags}
