import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ivformula as iv
from ivformula.descriptive.moments import person_estimates


def one_series(y, time=None, **options):
    frame = pd.DataFrame({"y": y, "time": range(len(y)) if time is None else time})
    return iv.indicators(frame, "y", **options).iloc[0]


@pytest.mark.parametrize(("detrend", "degree"), [(None, 0), ("linear", 1), ("quadratic", 2)])
def test_equal_to_plain_pandas(r, detrend, degree):
    table = iv.indicators(r["data"], "gappy", id="id", time="day", detrend=detrend)
    for person, rows in r["data"].groupby("id"):
        y, seen = rows["gappy"], rows.dropna()
        left = y - np.polyval(np.polyfit(seen["day"], seen["gappy"], degree), rows["day"])
        expected = {"n": y.count(), "mean": y.mean(), "isd": left.std(), "isd2": left.var()}
        expected |= {"icv": left.var() / y.mean(), "mssd": (left.diff() ** 2).mean(), "pairs": y.diff().count()}
        if detrend:
            expected |= {"isd_raw": y.std(), "icv_raw": y.var() / y.mean(), "mssd_raw": (y.diff() ** 2).mean()}
            expected["slope"] = np.polyfit(seen["day"], seen["gappy"], 1)[0]
        assert table.loc[person, list(expected)].to_dict() == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("column", ["y", "gappy"])
def test_equal_to_rs_acf_and_ar(r, column):
    table = iv.indicators(r["data"], column, id="id", time="day", lags=3, order=2)
    assert_allclose(table[["rho1", "rho2", "rho3"]], r[column]["acf"], atol=1e-12)
    assert_allclose(table[["phi1", "phi2"]], r[column]["ar2"], atol=1e-12)


def test_auto_order_is_rs_choice(r):
    table = iv.indicators(r["data"], "y", id="id", time="day", order="auto")
    assert table["order"].tolist() == r["order"]
    assert set(r["order"]) == {1, 2, 3}
    assert table["phi3"].notna().tolist() == [order == 3 for order in r["order"]]
    assert table.attrs["missing"] == {}


def test_by_hand_with_a_gap():
    # The mean is 4, so the deviations are -3 -1 -2 . 2 4, and their squares sum to 34.
    row = one_series([1, 3, 2, 6, 8], [1, 2, 3, 5, 6], lags=2)
    assert row["isd2"] == pytest.approx(34 / 4)
    assert row["mssd"] == pytest.approx((4 + 1 + 4) / 3)
    assert row["rho1"] == row["phi1"] == pytest.approx((3 + 2 + 8) / (3 + 1) / (34 / 5))
    assert row["rho2"] == pytest.approx((6 - 4) / (2 + 2) / (34 / 5))


def test_a_night_is_a_restart_unless_it_is_given_a_length():
    data = pd.DataFrame({"day": [1, 1, 1, 2, 2], "beep": [1, 2, 3, 1, 2], "y": [1, 3, 2, 6, 8]})
    assert iv.indicators(data, "y", time=("day", "beep"))["mssd"].item() == pytest.approx(9 / 3)
    assert iv.indicators(data, "y", time=("day", "beep"), night=1)["mssd"].item() == pytest.approx(25 / 4)


@settings(max_examples=60)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 7, np.inf]), max_size=25))
def test_every_lag_pairs_exactly_the_rows_that_far_apart(later_gaps):
    gap = np.array([np.inf, *later_gaps])
    values = np.random.default_rng(0).normal(size=len(gap))
    estimates = person_estimates(values, np.zeros(len(gap), dtype=int), gap, lags=5)
    d = values - values.mean()
    for lag in range(1, 6):
        pairs = [(a, b) for a, b in itertools.combinations(range(len(gap)), 2) if gap[a + 1 : b + 1].sum() == lag]
        rho = sum(d[a] * d[b] for a, b in pairs) / (len(pairs) + lag) / d.var() if len(pairs) > 1 else np.nan
        assert estimates.pairs[0, lag - 1] == len(pairs)
        assert estimates.rho[0, lag - 1] == pytest.approx(np.clip(rho, -1, 1), nan_ok=True)


def test_row_order_blank_rows_dates_and_units_change_nothing(r):
    options = {"id": "id", "time": "day", "detrend": "auto", "order": "auto", "residual": "group"}
    data = r["data"].assign(gappy=lambda d: d["gappy"] + 0.002 * d["day"] ** 2 * (d["id"] % 2))
    expected = iv.indicators(data, "gappy", **options)
    other = data.dropna().sample(frac=1, random_state=0).assign(gappy=lambda d: 1000 * d["gappy"] + 1e9)
    assert_allclose(iv.indicators(other, "gappy", **options)["isd_residual"], 1000 * expected["isd_residual"])
    other["day"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(other["day"], "D")
    table = iv.indicators(other, "gappy", **options)
    unit_free = ["n", "rho1", "phi1", "phi2", "adf", "adf_p", "order", "trend"]
    pd.testing.assert_frame_equal(table[unit_free], expected[unit_free], rtol=1e-7)
    assert_allclose(table["isd"], 1000 * expected["isd"])


def test_detrend_and_order_by_person(r):
    def table(**options):
        return iv.indicators(r["data"], "y", id="id", time="day", **options)

    mixed = table(detrend={2: "linear", "3": "quadratic"}, order=pd.Series({2.0: 2, 3.0: 0}))
    for person, detrend, order in [(1, None, 1), (2, "linear", 2), (3, "quadratic", 0)]:
        alone = table(detrend=detrend, order=order).loc[person]
        assert mixed.loc[person, alone.index].to_dict() == pytest.approx(alone.to_dict())
    assert mixed["phi2"].count() == 1
    assert np.isnan(mixed.loc[3, "phi1"])


@pytest.mark.parametrize("phi", [0, 0.3, 0.6])
def test_auto_does_not_take_inertia_for_a_trend(ar1_diary, phi):
    table = iv.indicators(ar1_diary(3000, 56, phi), "y", id="id", detrend="auto", adf=False)
    assert 0.03 < (table["trend"] != "none").mean() < 0.07


@pytest.mark.parametrize(("power", "trend"), [(1, "linear"), (2, "quadratic")])
def test_auto_finds_a_trend(ar1_diary, power, trend):
    data = ar1_diary(300, 56, 0.3).assign(y=lambda d: d["y"] + 4 * (d["time"] / 28 - 1) ** power)
    assert (iv.indicators(data, "y", id="id", detrend="auto", adf=False)["trend"] == trend).mean() > 0.9


def test_what_a_person_cannot_give_is_missing_and_counted():
    series = {"one": [3], "two": [3, 5], "steady": [0.1] * 9, "apart": [1, None, 4, None, 2], "blank": [None] * 3}
    series |= {"zero": [-0.1, -0.2, 0.3]}
    data = pd.DataFrame(
        [(who, t, y) for who, ys in series.items() for t, y in enumerate(ys)], columns=["id", "time", "y"]
    )
    table = iv.indicators(data, "y", id="id", adf=False)
    assert table.attrs["missing"] == {"isd": 1, "isd2": 1, "icv": 2, "mssd": 2, "rho1": 4, "phi1": 4}
    assert table.attrs["missing"] == {name: blanks for name, blanks in table.isna().sum().items() if blanks}
    assert table.loc["steady", ["isd", "mssd"]].tolist() == [0, 0]
    for note in (
        "Dropped 1 person (blank)",
        "No icv for 1 person (zero): the mean is zero",
        "(steady): the answers never",
    ):
        assert note in str(table)

    detrended = iv.indicators(data, "y", id="id", detrend="linear")
    assert np.isnan(detrended.loc["two", "isd"])  # a line through two answers says nothing of their variability
    assert np.isnan(detrended.loc["zero", "rho1"])


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from([None, 1, 1, 2, 5]), min_size=1, max_size=14), max_size=3))
@pytest.mark.filterwarnings("error")
def test_short_and_floored_series_give_sound_or_counted_values(series):
    rows = [(who, t, y) for who, ys in enumerate([[1, 2], *series]) for t, y in enumerate(ys)]
    data = pd.DataFrame(rows, columns=["id", "time", "y"])
    table = iv.indicators(data, "y", id="id", detrend="auto", order="auto", bounds=(1, 5), residual=True)
    assert not np.isinf(table.select_dtypes("number")).any(axis=None)
    assert table["rvi"].dropna().between(0, 1 + 1e-12).all()
    blanks = table.drop(columns=["phi2", "phi3"]).isna().sum()
    assert blanks[blanks > 0].to_dict().items() <= table.attrs["missing"].items()


def test_relative_variability_is_a_share_of_the_largest_isd_with_that_mean():
    series = np.array(list(itertools.product(range(1, 5), repeat=4)))
    data = pd.DataFrame({"id": np.repeat(np.arange(len(series)), 4), "y": series.ravel()})
    table = iv.indicators(data, "y", id="id", time=False, bounds=(1, 4), adf=False)
    assert_allclose(table["rvi"], table["isd"] / table.groupby("mean")["isd"].transform("max"))
    assert table.attrs["missing"]["rvi"] == 2


def test_residual_isd_is_that_of_rs_anova(r):
    table = iv.indicators(r["data"], "gappy", id="id", time="day", residual="group")
    assert_allclose(table["isd_residual"], r["isd_residual"], rtol=1e-9)


def test_residual_isd_leaves_out_a_person_who_is_their_own_group(r):
    data = r["data"].assign(group=lambda d: d["group"].mask(d["id"] == 1, "c").mask(d["id"] == 8))
    table = iv.indicators(data, "y", id="id", time="day", residual="group")
    assert table.index[table["isd_residual"].isna()].tolist() == [1, 8]
    assert "leaves out 112 rows" in str(table)


def test_covariates_come_from_either_table(r):
    persons = pd.DataFrame({"id": range(8, 1, -1), "age": range(28, 21, -1)})
    table = iv.indicators(r["data"], "y", id="id", time="day", covariates=["group", "age"], person_data=persons)
    assert table["group"].tolist() == list("aaaabbbb")
    assert_allclose(table["age"], [np.nan, *range(22, 29)])


@pytest.mark.parametrize(("variance", "phi"), [(1, 0.2), (4, 0.8)])
def test_figure_1b_has_an_mssd_of_1_6(ar1_diary, variance, phi):
    data = ar1_diary(200, 500, phi).assign(y=lambda d: np.sqrt(variance) * d["y"])
    mssd = iv.indicators(data, "y", id="id", adf=False)["mssd"]
    assert abs(mssd.mean() - 1.6) < 3 * mssd.sem()


@pytest.mark.parametrize(("slope", "mssd", "isd"), [(0, 1.0, 1.0), (0.1, 1.008, 14.64), (1, 2.0, 144.64)])
def test_the_papers_trend_example_is_a_likely_draw(ar1_diary, slope, mssd, isd):
    data = ar1_diary(400, 500, 0.5).assign(y=lambda d: d["y"] + slope * d["time"])
    table = iv.indicators(data, "y", id="id", adf=False)
    for name, published in (("mssd", mssd), ("isd", isd)):
        assert abs(table[name].mean() - published) < 3 * table[name].std()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "gapy"}, "Did you mean 'gappy'"),
        ({"outcome": "group"}, "holds categories"),
        ({"outcome": ["y", "gappy"]}, "one column"),
        ({"time": None}, "Pass time='day'"),
        ({"id": None}, "pass id="),
        ({"detrend": True}, '"linear", "quadratic" or "auto"'),
        ({"detrend": {99: "linear"}}, "names '99', but the persons"),
        ({"order": 1.5}, "whole number from 0 to 12"),
        ({"lags": -1}, "not -1"),
        ({"bounds": (7, 1)}, "lowest and highest"),
        ({"bounds": (1, 7)}, r"outside bounds=\(1, 7\)"),
        ({"covariates": "gappy"}, "varies within 8 persons"),
        ({"residual": [1]}, "names of columns"),
        ({"detrnd": "linear"}, "Did you mean 'detrend'"),
    ],
)
def test_errors(r, options, message):
    with pytest.raises(iv.IVFormulaError, match=message):
        iv.indicators(r["data"], **{"outcome": "y", "id": "id", "time": "day", **options})


def test_a_real_export_is_read_as_in_a_fit(reference_data):
    path, options = reference_data / "fried2021_ema.csv", {"id": "ID", "time": ("Day", "beepvar")}
    with pytest.raises(iv.DataError, match="duplicates="):
        iv.indicators(path, "Q6", **options)
    table = iv.indicators(path, "Q6", duplicates="first", **options)
    assert (len(table), (table["isd"] == 0).sum(), table.attrs["missing"]["phi1"]) == (79, 10, 10)


def test_jax_and_statsmodels_are_not_imported():
    script = "import sys, ivformula as iv; iv.indicators, iv.describe, iv.heterogeneity; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jax", "statsmodels"} & set(loaded)


def test_a_long_table_is_cut_as_pandas_options_say(r):
    table = iv.indicators(r["data"], "y", id="id", time="day", adf=False)
    with pd.option_context("display.max_rows", 5, "display.min_rows", 4):
        assert f"[{len(table)} rows" in str(table)
        assert table._repr_html_().count("<tr>") < len(table)
    with pd.option_context("display.max_rows", None):
        assert len(str(table).partition("\n\n")[0].splitlines()) == 2 + len(table)
