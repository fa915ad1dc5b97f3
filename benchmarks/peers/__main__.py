"""Prints one peer's seconds, from a frame in memory to the draws, and its worst bulk ESS.

cd benchmarks && python -m peers ENGINE PERSONS DAYS SEED
"""

import sys
import time

from diary import simulate

from peers.engines import ENGINES, arrays


def main(engine: str, *size_and_seed: int) -> None:
    data, start = arrays(simulate(*size_and_seed)), time.perf_counter()
    draws, untimed = ENGINES[engine](data, size_and_seed[-1])
    seconds = time.perf_counter() - start - untimed
    from arviz_stats.base import array_stats

    print(seconds, array_stats.ess(draws.transpose(2, 0, 1)).min())


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
