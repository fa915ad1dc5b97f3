"""mvbind() and the DSEM options, against generators and covariances that share no code with the simulator."""

import dense_dsem
import numpy as np
import pandas as pd
import pytest
import vector_truth
from dense_dsem import BETWEEN, WITHIN
from scipy import linalg, stats

import ivformula as iv

VAR = "mvbind(PA, NA) ~ ar(1, post) + lvar(post, of=innovation)"
LAGS = {"ar1.PA": 0.5, "ar1.PA<-NA": 3.0, "ar1.NA<-PA": -0.04, "ar1.NA": 0.2}
VAR_PARAMS = {
    **{f"{name}[Intercept]": lag for name, lag in LAGS.items()},
    **{f"{name}[post]": -lag / 2 for name, lag in LAGS.items()},
    "mean.PA[Intercept]": 50,
    "mean.NA[Intercept]": 2,
    "lvar.PA[Intercept]": 4,
    "lvar.NA[Intercept]": 0,
    "lvar.PA[post]": 0.0,
    "lvar.NA[post]": 1.0,
    "innovation_cor[PA, NA]": -0.6,
}


def assert_white(columns):
    """Each row is one person's."""
    persons, size = columns.shape
    assert np.abs(columns.mean(0)).max() < 4 / np.sqrt(persons)
    np.testing.assert_allclose(np.cov(columns.T), np.eye(size), atol=4 * np.sqrt(2 / persons))


def assert_same_persons(ours, theirs):
    """Each column, and each correlation between two, must agree."""
    assert min(stats.ks_2samp(ours[name], theirs[name], method="asymp").pvalue for name in ours) > 0.001
    np.testing.assert_allclose(ours.corr(), theirs.corr(), atol=4 * np.sqrt(1 / len(ours) + 1 / len(theirs)))


def test_a_var_starts_stationary_and_crosses_gaps_with_the_later_rows_values():
    timetable = pd.DataFrame({"time": [1, 2, 4, 5, 8], "post": [0, 0, 0, 1, 1]})
    diary = iv.simulate(VAR, VAR_PARAMS, design=timetable, persons=3000, seed=1)
    white, before = [], None
    for (time, post), rows in diary.groupby(["time", "post"]):
        now, sd = rows[["PA", "NA"]].to_numpy() - [50, 2], np.exp([2, post / 2])
        lags, shock = np.reshape(list(LAGS.values()), (2, 2)) / (1 + post), np.outer(sd, sd) * [[1, -0.6], [-0.6, 1]]
        mean, covariance = 0, linalg.solve_discrete_lyapunov(lags, shock)
        if before is not None:
            mean, covariance = before[1], 0 * shock
            for _ in range(time - before[0]):
                mean, covariance = mean @ lags.T, lags @ covariance @ lags.T + shock
        white.append(np.linalg.solve(np.linalg.cholesky(covariance), (now - mean).T).T)
        before = time, now
    assert_white(np.hstack(white))


@pytest.mark.parametrize("change", [{"ar1.PA<-NA[Intercept]": -30}, {"innovation_cor[PA, NA]": 1.5}])
def test_an_impossible_var_is_refused(change):
    with pytest.raises(iv.OptionError, match=r"No stationary series|it is a correlation"):
        iv.simulate(VAR, VAR_PARAMS | change, persons=20, occasions=10)


def test_the_persons_of_a_var_are_those_of_an_independent_generator():
    def by_person(diary):
        wide = {name: diary.pivot(index="id", columns="time", values=name) for name in ("PA", "NA", "psqi")}
        found = {"psqi": wide["psqi"].mean(axis=1)}
        for name in ("PA", "NA"):
            found |= {f"mean {name}": wide[name].mean(axis=1), f"lvar {name}": np.log(wide[name].var(axis=1))}
            found |= {f"{name}<-{x}": wide[name].corrwith(wide[x].shift(axis=1), axis=1) for x in ("PA", "NA")}
        return pd.DataFrame(found)

    formula = "mvbind(PA, NA) ~ ar(1||id) + lvar(1||id, of=innovation); psqi ~ phi(NA, PA) + logvar(NA)"
    params = vector_truth.TRUTH | {"psqi[Intercept]": 6.0, "sd[psqi]": 0.7}
    ours = iv.simulate(formula, params, persons=400, occasions=40, compliance=0.9, seed=1)
    assert ours["PA"].isna().equals(ours["NA"].isna())
    assert_same_persons(by_person(ours), by_person(vector_truth.simulate(400, 40, seed=2)))


def test_the_persons_of_a_dsem_are_those_of_an_independent_generator():
    def by_person(diary):
        x, y, sleep, trait = (diary.pivot(index="id", columns="time", values=v) for v in ("x", "y", "sleep", "trait"))
        found = {name: wide.mean(axis=1) for name, wide in {"x": x, "y": y, "sleep": sleep, "trait": trait}.items()}
        found |= {"lvar x": np.log(x.var(axis=1)), "lvar y": np.log(y.var(axis=1)), "yx": y.corrwith(x, axis=1)}
        found |= {f"lag {name}": y.corrwith(wide.shift(axis=1), axis=1) for name, wide in {"x": x, "y": y}.items()}
        return pd.DataFrame(found).dropna()

    def traits(persons, occasions, rng):
        return pd.DataFrame({"trait": rng.normal(size=persons)})

    size = {"persons": 800, "occasions": 25, "seed": 1}
    ours = iv.simulate(dense_dsem.FORMULA, dense_dsem.TRUTH, design=traits, compliance=0.75, **size)
    assert ours["x"].isna().equals(ours["y"].isna())
    assert_same_persons(by_person(ours), by_person(dense_dsem.simulate(**size)[0]))


@pytest.mark.parametrize("latent", [False, True])
def test_predictors_carry_over_from_before_the_first_row_and_across_gaps(latent):
    times, persons, rng = np.array([1, 2, 5, 7]), 3000, np.random.default_rng(0)
    design = pd.DataFrame({"id": np.arange(persons).repeat(4), "time": np.tile(times, persons)})
    design["x"] = rng.normal(2, 1.5, len(design))
    params = {"mean[Intercept]": 1.0, "mean[x]": 1.2, "ar1[Intercept]": 0.7, "lvar[Intercept]": -1.0}
    if latent:
        params |= {f"mean[{BETWEEN}]": 0.5, "latent_mean[x]": 2, "sd[latent_mean.x]": 0, "latent_lvar[x]": np.log(2.25)}
    formula = f"y ~ x{f' + {BETWEEN}' * latent} + ar(1, link=identity, of=outcome) + lvar(1, of=innovation)"
    diary = iv.simulate(formula, params, design=design, seed=1)
    x, y = (diary[name].to_numpy().reshape(persons, 4) for name in "xy")
    white = []
    for own_x, own_y in zip(x, y, strict=True):
        usual = 2 if latent else own_x.mean()
        person = dense_dsem.Person(0.7, np.exp(-1), 1.0 + latent, 1.2 * own_x, 1.2 * usual, 1.2**2 * 2.25)
        mean, covariance = dense_dsem.distribution(person, times)
        white.append(np.linalg.solve(np.linalg.cholesky(covariance), own_y - mean))
    assert_white(np.array(white))


def test_the_level_follows_the_latent_mean_and_not_the_observed_one():
    params = {"mean[Intercept]": 0, f"mean[{WITHIN}]": 0, f"mean[{BETWEEN}]": 1, "lvar[Intercept]": -20}
    params |= {"latent_mean[x]": 3, "sd[latent_mean.x]": 0.5, "latent_lvar[x]": np.log(4)}
    diary = iv.simulate(f"y ~ {WITHIN} + {BETWEEN}", params, persons=3000, occasions=3, seed=1)
    x, center = diary["x"].to_numpy().reshape(-1, 3), diary["y"].to_numpy()[::3, None]
    assert_white(np.hstack([(center - 3) / 0.5, (x - center) / 2]))
