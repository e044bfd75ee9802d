"""Times scikit-learn on the shapes and distributions of benches/pca.rs. Run it on one thread.

Usage: OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pca.py [pca | pca-knn]
"""

import sys
import timeit
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Matrix = NDArray[np.float64]


def data(rows: int, columns: int, factors: int) -> Matrix:
    """A few hidden factors, and a little noise."""
    noise = partial(np.random.default_rng(0).uniform, -1, 1)
    return np.asarray(np.dot(noise((rows, factors)), noise((factors, columns))) + 0.1 * noise((rows, columns)))


def inverse_square(distances: Matrix) -> Matrix:
    return 1 / distances**2


def ten_folds(matrix: Matrix) -> None:
    labels = np.arange(len(matrix)) // 10 % 5
    for fold in range(10):
        is_test = np.arange(len(matrix)) % 10 == fold
        pipeline = make_pipeline(StandardScaler(), PCA(0.95), KNeighborsClassifier(5, weights=inverse_square))
        pipeline.fit(matrix[~is_test], labels[~is_test]).predict_proba(matrix[is_test])


def main(wanted: list[str]) -> None:
    if "pca" in wanted:
        for rows, columns in [(200, 20_000), (100_000, 100), (2000, 1000)]:
            for keep in [10, 0.95]:
                seconds = min(timeit.repeat(partial(PCA(keep).fit, data(rows, columns, 30)), number=1, repeat=3))
                print(f"pca {rows} x {columns}, keeping {keep}: {1000 * seconds:.1f} ms")
    if "pca-knn" in wanted:
        for rows, columns, factors in [(281, 117, 30), (83, 2308, 30), (20_000, 100, 30), (50_000, 20, 5)]:
            job = partial(ten_folds, data(rows, columns, factors))
            seconds = min(timeit.repeat(job, number=1, repeat=3 if rows < 1000 else 1))
            print(f"pca-knn {rows} x {columns}: {1000 * seconds:.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1:] or ["pca", "pca-knn"])
