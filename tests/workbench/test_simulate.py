"""Simulated diaries follow the model as it is stated elsewhere, and what cannot be simulated is refused."""

import numpy as np
import pandas as pd
import pytest
from dense import person_distribution
from diaries import prepared
from scipy import linalg, special, stats

import ivformula as iv
from ivformula.extend import Prior, Scales, plain_block

LEVEL = {"mean[Intercept]": 3.0, "sd[mean]": 1.0, "lvar[Intercept]": -0.5}
PHI = {**LEVEL, "ar1[Intercept]": 0.5}
CUTS = {"sd[mean]": 1.0, "cut[1]": -0.5, "cut[2]": 1.0}


def shares(values):
    return values.value_counts(normalize=True).sort_index().to_numpy()


@pytest.mark.parametrize(
    ("formula", "params"),
    [
        (
            "y ~ ar(1, arm) + lvar(arm) + x + (1 + x|id)",
            {**PHI, "ar1[arm]": -0.6, "lvar[arm]": 0.8, "mean[x]": 0.4, "sd[mean.x]": 0.3, "cor[mean, mean.x]": 0.5},
        ),
        (
            "y ~ ar(2) + noise() + detrend(linear||id)",
            {**PHI, "ar2[Intercept]": -0.3, "sd[noise]": 0.4, "trend[linear]": 0.2, "sd[trend.linear]": 0.1},
        ),
        ("y ~ (1|id) + cov(toep, lags=1)", {**LEVEL, "cov[lag1]": 0.4}),
    ],
)
def test_rows_are_white_under_the_dense_model(formula, params):
    diary = iv.simulate(formula, params, persons=400, occasions=10, compliance=0.8, seed=1)
    design, white = prepared(formula, diary).design, []
    for person in range(400):
        _, mean, covariance = person_distribution(design, params, {}, person)
        white.append(np.linalg.solve(np.linalg.cholesky(covariance), design.outcome[design.person == person] - mean))
    white = np.concatenate(white)
    assert diary["y"].notna().mean() == pytest.approx(0.8, abs=0.025)
    assert stats.kstest(white, "norm").pvalue > 0.001
    assert white.var() == pytest.approx(1, abs=4 * np.sqrt(2 / len(white)))
    assert abs(np.mean(white[1:] * white[:-1])) < 4 / np.sqrt(len(white))


def test_categories_have_their_probabilities():
    size = {"persons": 2000, "occasions": 2, "seed": 1}
    below = stats.norm.cdf([-np.inf, -0.5, 1.0, np.inf], scale=np.sqrt(2))
    assert shares(iv.simulate("ordinal(y) ~ (1|id)", CUTS, **size)["y"]) == pytest.approx(np.diff(below), abs=0.03)
    events = iv.simulate("binary(y) ~ (1|id)", {"mean[Intercept]": 1.0, "sd[mean]": 1.0}, **size)["y"]
    assert events.mean() == pytest.approx(below[2], abs=0.03)
    floored = iv.simulate("censored(y, lower=2.2) ~ (1|id)", LEVEL, rounding=0.5, **size)["y"]
    assert (floored == 2.2).mean() == pytest.approx(stats.norm.cdf(2.25, 3, np.sqrt(1 + np.exp(-0.5))), abs=0.03)
    assert (floored[floored > 2.2] % 0.5 == 0).all()
    params = {"sd[mean]": 1.0, "lvar[Intercept]": 0.0, "cut[a, 1]": 1.0, "cut[b, 1]": -1.0, "cut[b, 2]": 0.0}
    items = iv.simulate("y = items(a, b); y ~ (1|id)", params, **size)
    above_one = stats.norm(scale=np.sqrt(2)).expect(lambda state: special.expit(state - 1))
    assert shares(items["a"]) == pytest.approx([1 - above_one, above_one], abs=0.03)
    assert shares(items["b"]) == pytest.approx([above_one, 0.5 - above_one, 0.5], abs=0.03)


def test_outcomes_follow_each_persons_own_parameters():
    formula = "y ~ ar(1|id) + lvar(1|id); d ~ a; a ~ mean(y); b ~ logvar(y); c ~ phi(y)"
    params = {**PHI, "sd[lvar]": 0.8, "sd[ar1]": 0.3}
    for name, term in zip("abcd", ("mean(y)", "logvar(y)", "phi(y)", "a"), strict=True):
        params |= {f"{name}[Intercept]": 1.0, f"{name}[{term}]": 2.0, f"sd[{name}]": 0.0 if name != "a" else 0.01}
    diary = iv.simulate(formula, params, persons=12, occasions=3000, seed=1)
    by_person = diary.groupby("id")
    own, y = (by_person.first() - 1) / 2, by_person["y"]
    assert own["a"].to_numpy() == pytest.approx(y.mean().to_numpy(), abs=0.2)
    assert own["b"].to_numpy() == pytest.approx(np.log(y.var()).to_numpy(), abs=0.2)
    assert own["c"].to_numpy() == pytest.approx(y.apply(pd.Series.autocorr).to_numpy(), abs=0.07)
    assert own["d"].to_numpy() == pytest.approx(by_person["a"].first().to_numpy())


def test_the_level_can_predict_the_variance():
    params = {**LEVEL, "lvar[mean(y)]": 0.4, "sd[lvar]": 0.0}
    y = iv.simulate("y ~ lvar(mean(y)|id)", params, persons=12, occasions=3000, seed=1).groupby("id")["y"]
    assert np.log(y.var()).to_numpy() == pytest.approx(0.4 * y.mean().to_numpy() - 0.5, abs=0.12)


def test_the_families_of_outcomes():
    formula = "y ~ (1|id); binary(a) ~ 1; ordinal(b) ~ x; count(c) ~ 1; gamma(d) ~ 1"
    params = {**LEVEL, "a[Intercept]": 1.0, "b[x]": 1.0, "b[cut1]": 0.0, "b[cut2]": 2.0}
    params |= {"c[Intercept]": np.log(4), "shape[c]": 2.0, "d[Intercept]": np.log(4), "shape[d]": 2.0}
    persons = iv.simulate(formula, params, persons=4000, occasions=2, seed=1).groupby("id").first()
    assert persons["a"].mean() == pytest.approx(special.expit(1), abs=0.03)
    expected = np.diff(special.expit([-np.inf, -1, 1, np.inf]))
    assert shares(persons.query("x == 1")["b"]) == pytest.approx(expected, abs=0.04)
    assert persons[["c", "d"]].mean().tolist() == pytest.approx([4, 4], abs=0.2)
    assert persons[["c", "d"]].var().tolist() == pytest.approx([12, 8], rel=0.15)


def test_outcomes_with_no_repeated_measures():
    formula = "count(c) ~ x + log(d); gamma(d) ~ x; ordinal(b) ~ c"
    params = {"c[Intercept]": 0.5, "c[x]": 0.4, "c[log(d)]": 0.3, "shape[c]": 2.0, "b[c]": 0.2, "b[cut1]": 0.0}
    params |= {"d[Intercept]": np.log(4), "d[x]": -0.5, "shape[d]": 3.0, "b[cut2]": 1.0}
    persons = iv.simulate(formula, params, persons=2000, seed=1)
    assert persons["id"].tolist() == list(range(1, 2001))
    assert persons.groupby("x")["d"].mean().tolist() == pytest.approx([4, 4 * np.exp(-0.5)], rel=0.06)
    summary = iv.fit(formula, persons).summary()
    assert set(summary.index) == set(params)
    assert ((summary["estimate"] - pd.Series(params)) / summary["se"]).abs().max() < 3.5
    for options, message in ({"occasions": 5}, "one row a person"), ({"compliance": 0.5}, "Leave them out"):
        with pytest.raises(iv.OptionError, match=message):
            iv.simulate(formula, params, persons=50, **options)
    with pytest.raises(iv.FormulaError, match="fixed terms only"):
        iv.simulate("count(c) ~ (1|id)", {"c[Intercept]": 0.5, "shape[c]": 2.0}, persons=50)


@pytest.mark.parametrize(
    ("left", "forward"),
    [
        ("log(y + 1)", lambda y: np.log(y + 1)),
        ("r = sqrt(y); z = (20 - r) / 2; z", lambda y: (20 - np.sqrt(y)) / 2),
        ("y = -center(y, 8)^3; y", lambda y: -((y - 8) ** 3)),
        ("I(1 / (2 * y))", lambda y: 1 / (2 * y)),
    ],
)
def test_a_transform_of_the_outcome_is_undone(left, forward):
    size = {"persons": 20, "occasions": 10, "seed": 1}
    plain, raw = iv.simulate("y ~ (1|id)", LEVEL, **size), iv.simulate(f"{left} ~ (1|id)", LEVEL, **size)
    np.testing.assert_allclose(forward(raw["y"]), plain["y"])


def test_bounds_are_on_the_transformed_scale_and_rounding_on_the_raw_one():
    y = iv.simulate("censored(log(y), upper=3) ~ (1|id)", LEVEL, persons=1000, occasions=2, rounding=1, seed=1)["y"]
    assert (y == np.exp(3)).mean() == pytest.approx(0.5, abs=0.05)
    assert (y[y != np.exp(3)] % 1 == 0).all()


def test_ssd_gives_independent_differences():
    params = {"mean[Intercept]": 0.5, "mean[arm]": 1.0}
    diary = iv.simulate("ssd(y) ~ arm", params, persons=200, occasions=30, compliance=0.8, seed=1)
    white = (diary.groupby("id")["y"].diff() / np.exp((0.5 + diary["arm"]) / 2)).rename("now")
    assert stats.kstest(white.dropna(), "norm").pvalue > 0.001
    assert abs(white.autocorr()) < 0.07


def test_a_lagged_outcome_follows_its_equation_from_a_stationary_start():
    params = {"mean[Intercept]": 40.0, "mean[lag(y)]": 0.5, "mean[lag(y, 2)]": -0.3, "lvar[Intercept]": 0.0}
    diary = iv.simulate("y ~ lag(y) + lag(y, 2)", params, persons=800, occasions=5, compliance=0.9, seed=1)
    y = diary.pivot(index="id", columns="time", values="y")
    rho = [1, 0.5 / 1.3]
    for _ in range(3):
        rho.append(0.5 * rho[-1] - 0.3 * rho[-2])
    assert y.mean().to_numpy() == pytest.approx(40 / 0.8, abs=0.15)
    np.testing.assert_allclose(y.cov(), linalg.toeplitz(rho) / (1 - 0.5 * rho[1] + 0.3 * rho[2]), atol=0.2)
    assert diary["y"].notna().mean() == pytest.approx(0.9, abs=0.02)


def test_a_lagged_outcome_can_predict_the_variance():
    params = {"mean[Intercept]": 0.0, "mean[lag(y)]": 0.4, "lvar[Intercept]": -1.0, "lvar[lag(y)]": 0.3}
    y = iv.simulate("y ~ lag(y) + lvar(lag(y))", params, persons=100, occasions=30, seed=1).groupby("id")["y"]
    white = (y.shift(0) - 0.4 * y.shift()) / np.exp((0.3 * y.shift() - 1) / 2)
    assert stats.kstest(white.dropna(), "norm").pvalue > 0.001
    assert abs((white**2).corr(y.shift())) < 0.06


def test_a_person_level_outcome_can_predict_the_series():
    params = {**LEVEL, "sd[mean]": 0.0, "lvar[Intercept]": -20, "mean[center(z)]": 2.0}
    params |= {"z[Intercept]": 0.0, "z[age]": 5.0, "sd[z]": 1.0}
    diary = iv.simulate("y ~ center(z) + (1|id); z ~ age", params, persons=10, occasions=3, seed=1)
    np.testing.assert_allclose(diary["y"], 3 + 2 * (diary["z"] - diary["z"].mean()), atol=1e-3)
    assert diary["z"].corr(diary["age"]) > 0.8


@pytest.mark.filterwarnings("error")
def test_a_family_of_shares():
    class Beta:
        def scales(self, values):
            return Scales(float(special.logit(values.mean())), 2.5, 1.5, 1.0, 1.0)

        def own_parameters(self, name, values, terms):
            if values.max() > 1:
                raise ValueError("not a share")
            return plain_block({f"shape[{name}]": Prior("lognormal", (1.0, 2.0))}, positive=True)

        def log_density(self, values, predictor, own):
            raise AssertionError("a simulation needs no density")

        def simulate(self, rng, predictor, own):
            return rng.beta(special.expit(predictor) * own[0], special.expit(-predictor) * own[0])

    params = {**LEVEL, "p[Intercept]": special.logit(0.2), "shape[p]": 10.0}
    diary = iv.simulate("y ~ (1|id); beta(p) ~ 1", params, persons=500, occasions=2, seed=1, families={"beta": Beta()})
    assert stats.kstest(diary["p"][::2], stats.beta(2, 8).cdf).pvalue > 0.001


def test_designs():
    formula, params = "y ~ x + (1|id)", {**LEVEL, "mean[x]": 1.0}

    def simulated(design, **options):
        return iv.simulate(formula, params, design=design, seed=1, **options)

    assert simulated(None, persons=10, occasions=3).groupby("id")["x"].mean().sum() == 5
    assert simulated(pd.DataFrame({"x": [2, 5]}), persons=6, occasions=2)["x"].tolist() == [2, 2, 5, 5] * 3
    rows = pd.DataFrame({"id": list("aaabbb"), "time": [9, 1, 4, 1, 2, 3], "x": range(6)})
    assert simulated(rows, persons=4, occasions=2)["x"].tolist() == [1, 2, 3, 4] * 2
    made = simulated(lambda n, t, rng: pd.DataFrame({"x": rng.normal(size=n)}), persons=7, occasions=3)
    assert (len(made), made["x"].nunique()) == (21, 7)
    beeps = pd.DataFrame({"day": [1, 1, 2, 2], "beep": [1, 2, 1, 2]})
    days = iv.simulate("y ~ (1|id/day)", {**LEVEL, "sd[mean/day]": 1}, design=beeps, persons=5, time=("day", "beep"))
    assert days["y"].count() == 20
    with pytest.raises(iv.OptionError, match="at most 3 rows a person"):
        simulated(rows, occasions=4)


def test_a_pilot_gives_its_estimates_predictors_and_step():
    formula = "y ~ group + (1|id)"
    weekly = pd.DataFrame({"id": np.arange(200) // 5, "day": np.arange(200) % 5 * 7})
    weekly["group"] = np.where(weekly["id"] % 4, "b", "a")
    diary = iv.simulate(formula, {**LEVEL, "mean[group[T.b]]": 2.0}, design=weekly, time="day", seed=1)
    pilot = iv.fit(formula, diary, time="day", method="reml")
    larger = iv.simulate(formula, pilot, persons=400, occasions=8, seed=2)
    assert larger["day"].unique().tolist() == list(range(0, 56, 7))
    assert (larger["group"] == "a").mean() == 0.25
    again = iv.fit(formula, larger, method="reml").summary()
    assert ((again["estimate"] - pilot.summary()["estimate"]).abs() < 4 * again["se"]).all()
    assert len(iv.simulate(formula, pilot)) == 200


@pytest.mark.parametrize(
    ("formula", "params", "options", "message"),
    [
        ("y ~ lvar(1|id)", LEVEL, {}, r"no value for sd\[lvar\].*zero unless given: cor\[mean, lvar\]"),
        ("y ~ (1|id)", {**LEVEL, "sd[maen]": 1}, {}, r"Did you mean 'sd\[mean\]'"),
        ("y ~ (1|id)", {**LEVEL, "sd[mean]": -1}, {}, "cannot be negative"),
        ("y ~ (1|id)", {**LEVEL, "sd[mean]": np.nan}, {}, "finite number"),
        ("y ~ (1|id) + ar(1, link=identity)", {**PHI, "ar1[Intercept]": 1.2}, {}, r"ar1\[Intercept\] = 1.2"),
        (
            "y ~ ar(1|id) + lvar(1|id)",
            {**PHI, "sd[lvar]": 1, "sd[ar1]": 1, "cor[mean, lvar]": 0.9, "cor[mean, ar1]": 0.9},
            {},
            "correlations together",
        ),
        ("ordinal(y) ~ (1|id)", {**CUTS, "cut[1]": 2}, {}, "must increase"),
        ("ordinal(y) ~ (1|id)", CUTS, {"rounding": 1}, "no use with ordinal"),
        ("y ~ (1|id)", LEVEL, {"compliance": 80}, "0.8 for 80%"),
        ("y ~ (1|id)", LEVEL, {"persons": 10**6}, "at most 5,000,000"),
        ("y ~ (1|id)", LEVEL, {"occasions": None}, "number of occasions"),
        ("s = average(a, b); s ~ (1|id)", LEVEL, {}, "how to divide it among a, b"),
        ("scale(y) ~ (1|id)", LEVEL, {}, "nothing leads back to y"),
        ("I(y^2) ~ (1|id)", LEVEL, {}, "nothing leads back to y"),
        ("sqrt(y) ~ (1|id)", {**LEVEL, "mean[Intercept]": 0}, {}, "which no y has"),
        ("y ~ within(lag(y)) + (1|id)", LEVEL, {}, "yet to predict"),
        ("y ~ bvar(lag(y))", LEVEL, {}, "their later answers"),
        ("y ~ within(time, latent=true) + (1|id)", LEVEL, {}, "holds the persons or the times"),
    ],
)
def test_refusals(formula, params, options, message):
    with pytest.raises(iv.IVFormulaError, match=message):
        iv.simulate(formula, params, **{"persons": 20, "occasions": 10, "seed": 1} | options)
