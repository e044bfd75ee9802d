"""Times dtaidistance's nearest-neighbour warping on the series of benches/modalities.rs, on one thread."""

import time
from collections.abc import Callable

import numpy as np
from dtaidistance import dtw
from dtaidistance.subsequence.dtw import subsequence_search
from numpy.typing import NDArray

QUERIES = 10
BAND = 0.1
Series = NDArray[np.float64]


def standardised_walks(rows: int, length: int) -> Series:
    """Random walks whose steps come from SplitMix64."""
    z = np.arange(1, rows * length + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    steps = ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53 - 0.5
    walks = steps.reshape(rows, length).cumsum(axis=1)
    return np.asarray((walks - walks.mean(axis=1, keepdims=True)) / walks.std(axis=1, keepdims=True))


def by_search(query: Series, records: Series, window: int) -> int:
    """The library's search: Keogh's bound and early abandoning in C, called for each record."""
    search = subsequence_search(query, records, dists_options={"window": window}, use_lb=True, use_c=True)
    return int(search.best_match().idx)


def by_matrix(query: Series, records: Series, window: int) -> int:
    """One row of the distance matrix, wholly in C."""
    series = np.vstack([query, records])
    block = ((0, 1), (1, len(series)))
    return int(np.argmin(dtw.distance_matrix_fast(series, window=window, block=block, compact=True, parallel=False)))


def report(nearest: Callable[[Series, Series, int], int], rows: int, length: int) -> None:
    series = standardised_walks(QUERIES + rows, length)
    window = round(BAND * length) + 1  # a window of 1 allows no warping
    start = time.perf_counter()
    id_sum = sum(nearest(query, series[QUERIES:], window) for query in series[:QUERIES])
    milliseconds = (time.perf_counter() - start) * 1000 / QUERIES
    print(f"{rows}x{length} {nearest.__name__}: {milliseconds:.2f} ms a query; the nearest ids sum to {id_sum}")


if __name__ == "__main__":
    for rows, length in [(100, 128), (10_000, 128), (1_000, 1024)]:
        for way in (by_search, by_matrix):
            report(way, rows, length)
