"""The headline model beside hand-written peers, in worst bulk ESS a second.

    python benchmarks/headline.py [--persons 230] [--days 56] [--seeds 31 32 33] [--peers numpyro stan nutpie jags]

Each fit starts from a frame in memory, in a new process with an empty cache, so its time includes importing and
compiling. Ours includes summary(); a peer's stops at the draws. A later fit follows one of other data, in one process.

numpyro comes with the extra `benchmark`. nutpie needs nutpie[pymc], which caps NumPy, so give it an environment of its
own and name that one's interpreter in NUTPIE_PYTHON. stan needs cmdstanpy and CmdStan, and jags needs R with rjags.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from diary import FORMULA, simulate
from peers.engines import ENGINES
from processes import in_new_process, peak_megabytes, print_header, print_row

STUCK_BELOW = 20  # effective draws, which mean that the chains never met


def time_ours(persons: int, days: int, seeds: list[int]) -> list[tuple[float, float, float]]:
    found = []
    for seed in seeds:
        frame, start = simulate(persons, days, seed), time.perf_counter()
        import ivformula as iv

        summary = iv.fit(FORMULA, frame, time="day", seed=seed).summary()
        found.append((time.perf_counter() - start, summary["ess_bulk"].min(), peak_megabytes()))
    return found


def time_peer(peer: str, persons: int, days: int, seed: int, patience: float) -> tuple[float, float] | None:
    """None if it gets stuck."""
    python = os.environ.get(f"{peer.upper()}_PYTHON", sys.executable)
    command = [python, "-m", "peers", peer, *map(str, (persons, days, seed))]
    try:
        run = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True, timeout=patience)
    except subprocess.TimeoutExpired:
        return None
    seconds, ess = map(float, run.stdout.split()[-2:])
    return (seconds, ess) if ess >= STUCK_BELOW else None


def main(persons: int, days: int, seeds: list[int], peers: list[str], patience: float) -> None:
    print_header("Seed", "Peer", "Its s", "ESS", "First fit s", "ESS", "Ratio", "Later fit s", "Ratio", "Peak MB")
    ratios: dict[str, list[list[float]]] = {}
    later_fits = in_new_process(time_ours, persons, days, [max(seeds) + 1, *seeds])[1:]
    for seed, later in zip(seeds, later_fits, strict=True):
        (first,) = in_new_process(time_ours, persons, days, [seed])
        for peer in peers:
            if (found := time_peer(peer, persons, days, seed, patience)) is None:
                print_row(seed, peer, "stuck", "", f"{first[0]:.1f}", f"{first[1]:.0f}", *[""] * 4)
                continue
            gains = [ess / seconds / (found[1] / found[0]) for seconds, ess, _ in (first, later)]
            ratios.setdefault(peer, []).append(gains)
            cells = [cell for seconds, ess, *_ in (found, first) for cell in (f"{seconds:.1f}", f"{ess:.0f}")]
            print_row(seed, peer, *cells, f"{gains[0]:.1f}", f"{later[0]:.2f}", f"{gains[1]:.0f}", f"{first[2]:.0f}")
    for peer, gains in ratios.items():
        first_ratio, later_ratio = map(median, zip(*gains, strict=True))
        print(f"\nMedian ratio to {peer}: {first_ratio:.1f} on a first fit, {later_ratio:.0f} on a later one.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=230)
    parser.add_argument("--days", type=int, default=56)
    parser.add_argument("--seeds", type=int, nargs="+", default=[31, 32, 33])
    parser.add_argument("--peers", nargs="+", choices=ENGINES, default=["numpyro"])
    parser.add_argument("--patience", type=float, default=900, help="seconds after which a peer counts as stuck")
    main(**vars(parser.parse_args()))
