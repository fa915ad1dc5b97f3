"""NumPyro's posterior for the headline model, under ivformula's names and in its units.

cd benchmarks && python -m peers.reference > ../tests/fits/numpyro.json     # what the tests compare with
"""

import json

import numpy as np
import pandas as pd
from diary import simulate

from peers.engines import NAMES, arrays, numpyro

EFFECTS = ("mean", "lvar", "trend.linear", "ar1")


def matching_priors(frame: pd.DataFrame) -> dict[str, str]:
    """The peers' priors, as ivformula takes them."""
    center, sd, per_day = frame["NA"].mean(), frame["NA"].std(ddof=0), 1 / frame["day"].std(ddof=0)
    return {
        "mean[Intercept]": f"normal({center}, {2.5 * sd}) at means",
        "trend[linear]": f"normal(0, {2.5 * sd * per_day})",
        "lvar[Intercept]": "normal(0, 5) at means",
        "lvar[*]": "normal(0, 2.5)",
        "ar1[Intercept]": "normal(0, 1)",
        "sd[mean]": f"half_normal({sd}) at means",
        "sd[trend.linear]": f"half_normal({sd * per_day})",
        "sd[lvar]": "half_normal(2)",
        "sd[ar1]": "half_normal(1)",
    }


def fit(frame: pd.DataFrame, seed: int) -> dict[str, np.ndarray]:
    draws, day, order = numpyro(arrays(frame), seed)[0], frame["day"].to_numpy(), (0, 2, 1, 3)
    b0, bz, tau = draws[..., :4], draws[..., 4:6], draws[..., 6:10]
    traits = frame.groupby("id")[["gender", "neuroticism"]].first().to_numpy()
    return {
        "mean[Intercept]": b0[..., 0] + b0[..., 2] * ((day.min() + day.max()) / 2 - day.mean()) / day.std(),
        "trend[linear]": b0[..., 2] / day.std(),
        "lvar[Intercept]": b0[..., 1] - bz @ traits.mean(0),
        "lvar[gender]": bz[..., 0],
        "lvar[neuroticism]": bz[..., 1],
        "ar1[Intercept]": b0[..., 3],
        **{f"sd[{EFFECTS[k]}]": tau[..., k] / (day.std() if k == 2 else 1) for k in order},
        **{
            f"cor[{EFFECTS[j]}, {EFFECTS[k]}]": draws[..., NAMES.index(f"cor_{max(j, k)}{min(j, k)}")]
            for i, j in enumerate(order)
            for k in order[i + 1 :]
        },
    }


if __name__ == "__main__":
    found = fit(simulate(230, 56, 1), seed=1)
    print(json.dumps({name: {"mean": draws.mean(), "sd": draws.std()} for name, draws in found.items()}, indent=1))
