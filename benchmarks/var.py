"""A bivariate VAR on simulated data beside hand-written NumPyro, in worst bulk ESS a second.

    python benchmarks/var.py [--persons 200] [--days 50] [--seeds 1] [--peer-warmup 1000] [--peer-draws 1000]

Each fit starts from a frame in memory, in a new process with an empty cache, so its time includes importing and
compiling. Ours has the default settings and includes summary(); NumPyro's four chains stop at the draws.
The last column is the largest difference between the two posterior means, in posterior SDs.
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd
import var_peer
from processes import in_new_process, peak_megabytes, print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from vector_truth import simulate

FORMULA = "mvbind(PA, NA) ~ ar(1|id) + lvar(1|id, of=innovation)"


def time_ours(frame: pd.DataFrame, seed: int) -> tuple[float, pd.DataFrame, float]:
    start = time.perf_counter()
    import ivformula as iv

    summary = iv.fit(FORMULA, frame, seed=seed).summary()
    return time.perf_counter() - start, summary, peak_megabytes()


def time_peer(frame: pd.DataFrame, seed: int, warmup: int, draws: int) -> tuple[float, float, pd.Series]:
    start = time.perf_counter()
    found = var_peer.fit(frame, seed, warmup, draws)
    seconds = time.perf_counter() - start
    from arviz_stats.base import array_stats

    means = pd.Series({name: values.mean() for name, values in found.items()})
    return seconds, min(float(array_stats.ess(values)) for values in found.values()), means


def main(persons: int, days: int, seeds: list[int], peer_warmup: int, peer_draws: int) -> None:
    print_header("Data", "NumPyro s", "ESS", "First fit s", "ESS", "Ratio", "Peak MB", "Largest difference")
    for seed in seeds:
        frame = simulate(persons, days, seed)
        peer_seconds, peer_ess, means = in_new_process(time_peer, frame, seed, peer_warmup, peer_draws)
        seconds, summary, megabytes = in_new_process(time_ours, frame, seed)
        ess, difference = summary["ess_bulk"].min(), (summary["estimate"] - means) / summary["se"]
        print_row(
            f"{persons} by {days}, seed {seed}",
            *(f"{peer_seconds:.1f}", f"{peer_ess:.0f}", f"{seconds:.1f}", f"{ess:.0f}"),
            f"{ess / seconds / (peer_ess / peer_seconds):.1f}",
            f"{megabytes:.0f}",
            f"{difference.abs().max(skipna=False):.2f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=200)
    parser.add_argument("--days", type=int, default=50)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--peer-warmup", type=int, default=1000)
    parser.add_argument("--peer-draws", type=int, default=1000)
    main(**vars(parser.parse_args()))
