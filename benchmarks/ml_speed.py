"""Times ML and REML on simulated diaries, beside nlme, lmerTest, statsmodels and our own NUTS.

    python benchmarks/ml_speed.py [--persons 230 2300] [--only peers|scale]

Times are wall-clock seconds from a table in memory to a table of estimates. A first fit runs in a new process with
an empty kernel cache, and leaves out the imports. A later fit is of other data of the same size. The peers need R with
nlme and lmerTest.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from processes import in_new_process, print_header, print_row

import ivformula as iv

DAYS = 56
SLOPES = "y ~ x + z + (1 + x | id)"
DYNAMIC = f"{SLOPES} + ar(1) + lvar(z)"
SCALE_MODELS = ("y ~ x + lvar(z | id)", "y ~ x + lvar(x | id) + bvar(x)", "y ~ x + ar(1 | id) + lvar(z | id)")
R_CALLS = {
    "nlme": "lme(y ~ x + z, data, ~ 1 + x | id, corAR1(form = ~ time | id), varExp(form = ~ z))",
    "lmerTest": "lmer(y ~ x + z + (1 + x | id), data)",
}


class Timed(NamedTuple):
    seconds: float
    loglik: float


def simulate(seed: int, persons: int, spread: float = 0.0) -> pd.DataFrame:
    """`spread` scales the differences between persons in variance and phi. No day is missed, which suits nlme best."""
    rng = np.random.default_rng(seed)
    level, slope, lvar, ar, z = rng.standard_normal((5, persons, 1))
    x, noise = rng.standard_normal((2, persons, DAYS))
    phi = np.tanh(0.3 + 0.25 * spread * ar[:, 0])
    for day in range(1, DAYS):
        noise[:, day] = phi * noise[:, day - 1] + np.sqrt(1 - phi**2) * noise[:, day]
    y = 3 + 0.2 * z + 0.8 * level + (0.5 + 0.3 * slope) * x + np.exp((0.3 * z + 0.7 * spread * lvar) / 2) * noise
    person, day = np.indices(y.shape)
    columns = {"id": person, "time": day + 1, "x": x, "z": z + 0 * x, "y": y}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ours(formula: str, method: str, persons: int, spread: float, repeats: int) -> tuple[float, Timed]:
    """The first fit and the median of later ones."""
    import ivformula.estimate.likelihood.maximize
    import ivformula.results.likelihood  # noqa: F401

    fit, fits = iv.fit, []

    def once(data: pd.DataFrame) -> float:
        return seconds(lambda: fits.append(fit(formula, data, method=method, seed=1)) or fits[-1].summary())

    first, data = once(simulate(0, persons, spread)), simulate(1, persons, spread)
    later = float(np.median([once(data) for _ in range(repeats)]))
    return first, Timed(later, np.nan if method == "nuts" else fits[-1].loglik)


def in_r(package: str, data: pd.DataFrame) -> Timed:
    """After a fit to a few persons, so that R has loaded its code."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(f"{folder}/data.csv", index=False)
        script = (
            f"suppressMessages(library({package})); run <- function(data) {R_CALLS[package]}; "
            "all <- read.csv('data.csv'); invisible(coef(summary(run(all[all$id < 20, ])))); "
            "took <- system.time(coef(summary(fit <- run(all))))[[3]]; cat(took, sprintf('%.6f', logLik(fit)))"
        )
        return Timed(*map(float, subprocess.check_output(["Rscript", "-e", script], cwd=folder).split()))


def in_statsmodels(data: pd.DataFrame) -> Timed:
    from statsmodels.formula.api import mixedlm

    start = time.perf_counter()
    result = mixedlm("y ~ x + z", data, groups="id", re_formula="~x").fit()
    return Timed(time.perf_counter() - start, result.llf)


def show(*cells: object) -> None:
    print_row(*(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells))


def code(formula: str) -> str:
    return "`" + formula.replace("|", "\\|") + "`"


def beside_peers(sizes: list[int]) -> None:
    print()
    print_header("REML", "Persons", "First fit", "Later fit", "Peer", "Its fit", "Times faster", "Our loglik less its")
    for persons in sizes:
        data = simulate(1, persons)
        for formula, peers in ((DYNAMIC, ["nlme"]), (SLOPES, ["lmerTest", "statsmodels"])):
            first, later = in_new_process(ours, formula, "reml", persons, 0.0, 5)
            for peer in peers:
                if peer in R_CALLS and not shutil.which("Rscript"):
                    show(code(formula), persons, first, later.seconds, peer, "needs R", "", "")
                    continue
                theirs = in_r(peer, data) if peer in R_CALLS else in_statsmodels(data)
                ratio, gain = theirs.seconds / later.seconds, later.loglik - theirs.loglik
                show(code(formula), persons, first, later.seconds, peer, theirs.seconds, ratio, gain)


def beside_nuts(persons: int = 304) -> None:
    print()
    print_header(f"{persons * DAYS:,} rows", "ML, first fit", "ML, later fit", "NUTS, first fit", "NUTS, later fit")
    for formula in SCALE_MODELS:
        (first, later), (sampled, again) = (
            in_new_process(ours, formula, method, persons, 1.0, 1) for method in ("ml", "nuts")
        )
        show(code(formula), first, later.seconds, sampled, again.seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--persons", type=int, nargs="+", default=[230, 2300])
    parser.add_argument("--only", choices=("peers", "scale"))
    arguments = parser.parse_args()
    if arguments.only != "scale":
        beside_peers(arguments.persons)
    if arguments.only != "peers":
        beside_nuts()
