"""Times scikit-learn on tables of the size in benches/neighbourhoods.rs. Run it with OMP_NUM_THREADS=1.

Its search is a full scan here, so its time depends on the table's size and not on the values.
"""

import time

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KNeighborsClassifier

COLUMNS = 32
QUERIES = 1000


def main() -> None:
    """Prints the seconds that each job takes."""
    rng = np.random.default_rng(0)
    for rows in (10_000, 100_000):
        table = rng.random((rows, COLUMNS))
        model = KNeighborsClassifier(11, metric="manhattan").fit(table, np.arange(rows) % 2)
        queries = rng.random((QUERIES, COLUMNS))
        start = time.perf_counter()
        model.predict_proba(queries)
        print(f"knn-predict/{rows}: {time.perf_counter() - start:.3f} s")
    table = rng.random((10_000, COLUMNS))
    start = time.perf_counter()
    DBSCAN(eps=0.2 * COLUMNS, metric="manhattan").fit(table)
    print(f"dbscan/10000: {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    main()
