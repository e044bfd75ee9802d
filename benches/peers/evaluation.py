"""Times scikit-learn's and scikit-survival's scores under a bootstrap, as `benches/evaluation.rs` does sain's."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sksurv.metrics import concordance_index_censored, concordance_index_ipcw, integrated_brier_score
from sksurv.util import Surv

RESAMPLES = 20
Scorer = Callable[[NDArray[np.int64]], list[float]]


def classification(rows: int, rng: np.random.Generator) -> Scorer:
    risks = rng.uniform(0.05, 0.95, rows)
    outcomes = rng.random(rows) < risks

    def score(sample: NDArray[np.int64]) -> list[float]:
        truth, risk = outcomes[sample], risks[sample]
        return [
            metrics.roc_auc_score(truth, risk),
            metrics.brier_score_loss(truth, risk),
            metrics.log_loss(truth, risk),
            *metrics.confusion_matrix(truth, risk > 0.5).ravel(),
        ]

    return score


def survival(rows: int, rng: np.random.Generator) -> Scorer:
    risks = rng.uniform(0.05, 0.95, rows)
    events, censorings = rng.exponential(1 / risks), rng.exponential(1 / 0.3, rows)
    outcomes = Surv.from_arrays(events <= censorings, np.minimum(events, censorings))
    times = np.linspace(0.1, 2.0, 20)

    def score(sample: NDArray[np.int64]) -> list[float]:
        truth, risk = outcomes[sample], risks[sample]
        return [
            concordance_index_censored(truth["event"], truth["time"], risk)[0],
            concordance_index_ipcw(outcomes, truth, risk, tau=times[-1])[0],
            integrated_brier_score(outcomes, truth, np.exp(-np.outer(risk, times)), times),
        ]

    return score


def main() -> None:
    rng = np.random.default_rng(1)
    # scikit-survival's concordance is quadratic, so it is not run on 100,000 rows.
    for make, rows in [(classification, 1000), (classification, 100_000), (survival, 1000)]:
        score = make(rows, rng)
        start = time.perf_counter()
        ranking = [score(rng.integers(0, rows, rows))[0] for _ in range(RESAMPLES)]
        seconds = time.perf_counter() - start
        assert min(ranking) > 0.55
        print(f"score {make.__name__}/{rows} rows/{RESAMPLES}: {seconds * 1000:.1f} ms")


if __name__ == "__main__":
    main()
