"""Times scikit-learn on workloads of the shapes that benches/small_data.rs uses. Run with OMP_NUM_THREADS=1."""

import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale, scale

Matrix = NDArray[np.float64]


def numbers(rows: int, criteria: int) -> tuple[Matrix, Matrix]:
    """Columns driven by six hidden factors; the last is the outcome."""
    random = np.random.default_rng(11)
    signal = random.normal(size=(rows, 6)) @ random.normal(size=(6, criteria + 1)) / 3
    cells = signal + 0.6 * random.normal(size=signal.shape)
    return cells[:, :-1], cells[:, -1]


def fit_all_pairs(x: Matrix, y: Matrix) -> object:
    """Input doubling at the paper's settings, on the spelled-out pairs and with no interval."""
    first, second = np.divmod(np.arange(len(y) ** 2), len(y))
    pairs = minmax_scale(np.hstack([x[first], x[second]]))
    distances = KMeans(15, n_init=1, random_state=0).fit_transform(pairs)
    return Ridge(2e-3 * len(y)).fit(np.exp(-(distances**2) / (2 * 0.8**2)), y[first] - y[second])


def report(name: str, work: Callable[[], object]) -> None:
    print(f"{name:<28}{1000 * min(timeit.repeat(work, number=1, repeat=5)):8.1f} ms")


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    few, more = numbers(54, 5), numbers(250, 14)
    report("doubling-paper/54x5", lambda: fit_all_pairs(*few))
    process = GaussianProcessRegressor(1.0 * RBF(5.0) + WhiteKernel(), normalize_y=True)
    report("gaussian-process/250x14", lambda: process.fit(*more))

    table = pd.read_csv(Path(__file__).parents[2] / "data/cleveland.csv", na_values="?")
    disease = table.pop("disease")
    inputs = scale(pd.get_dummies(table.fillna(table.median()), columns=["cp", "restecg", "thal"], dtype=float))
    report("mlp/303x13", lambda: MLPClassifier((10, 5), activation="logistic", random_state=0).fit(inputs, disease))


if __name__ == "__main__":
    main()
