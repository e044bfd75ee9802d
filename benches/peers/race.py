"""Times `sain search` beside the fastest exact peer on one thread, and checks its answers against a plain scan.

Exits 1 when an answer is wrong or a speed-up falls short of its target. Where OPENBLAS_CORETYPE and
OPENBLAS_L2_SIZE are set, unset both for this command: they slow the peers' matrix products.
The diabetes workload reads SAIN_DATA.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

K = 10
DIABETES = Path(os.environ.get("SAIN_DATA", ".")) / "diabetes-130/diabetic_data.csv.gz"
TARGETS = {  # one query, batch
    "mixed": (30, 60),
    "numeric": (20, 35),
    "wide": (6, 8),
    "diabetes": (25, 25),
    "filtered": (10, 20),
    "embedding": (10, 3),
    "narrow": (2, 2),
}
Times = tuple[float, float]  # seconds per query, asked one at a time and asked together


@dataclass
class Workload:
    """NaN is missing. `kept` marks the rows that meet `conditions`."""

    rows: np.ndarray
    queries: np.ndarray
    nominal: np.ndarray  # one flag per column
    is_embedding: bool = False
    conditions: tuple[str, ...] = ()
    kept: np.ndarray | slice = field(default_factory=lambda: slice(None))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        if self.is_embedding:
            return values
        low, high = np.nanmin(self.rows, axis=0), np.nanmax(self.rows, axis=0)
        return np.where(self.nominal, values, (values - low) / np.where(high > low, high - low, 1))


def split(values: np.ndarray, nominal: np.ndarray, queries: int = 2000) -> Workload:
    """The last rows become the queries, held within the others' range."""
    rows, asked = np.split(values, [-queries])
    return Workload(rows, np.where(nominal, asked, asked.clip(np.nanmin(rows, 0), np.nanmax(rows, 0))), nominal)


def synthetic(rows: int, numeric: int, nominal: int, missing: float, rng: np.random.Generator) -> Workload:
    """Correlated columns, a third of the numeric ones skewed, half of the nominal ones binary."""
    width = numeric + nominal
    values = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, width)) / 3 + 0.6 * rng.normal(size=(rows, width))
    values[:, : numeric // 3] = np.exp(values[:, : numeric // 3] / 2)
    for j in range(numeric, width):
        cuts = [0.4] if j % 2 else np.linspace(-1.5, 1.5, rng.integers(2, 15))
        values[:, j] = np.digitize(values[:, j], cuts)
    values[rng.random(values.shape) < missing] = np.nan
    return split(values.round(4), np.arange(width) >= numeric, 20_000 if width < 4 else 2000)


def embeddings(rows: int, rng: np.random.Generator) -> Workload:
    """Unit vectors of 384 numbers about 300 topics, whose variance falls off along rotated axes."""
    spread, topics = np.arange(1, 385) ** -0.4, rng.normal(size=(300, 384))
    values = (0.8 * topics[rng.integers(300, size=rows)] + rng.normal(size=(rows, 384))) * spread
    values = values @ np.linalg.qr(rng.normal(size=(384, 384)))[0]
    values = (values / np.linalg.norm(values, axis=1, keepdims=True)).astype("f4")
    return Workload(values[:-512], values[-512:], np.zeros(384, bool), is_embedding=True)


def diabetes(seed: int) -> Workload:
    table = pd.read_csv(DIABETES, na_values="?", keep_default_na=False, low_memory=False)
    table = table.drop(columns=["encounter_id", "patient_nbr", "readmitted", "examide", "citoglipton"])
    table = table.sample(frac=1, random_state=seed)
    nominal = [c for c in table if table[c].dtype == object or c.endswith("_id")]
    table[nominal] = table[nominal].apply(lambda column: pd.factorize(column)[0]).replace(-1, np.nan)
    return split(table.to_numpy(float), table.columns.isin(nominal))


def workload(name: str, seed: int, scale: float) -> Workload:
    rng = np.random.default_rng(seed)
    if name == "diabetes":
        return diabetes(seed)
    if name == "embedding":
        return embeddings(int(200_000 * scale), rng)
    rows, numeric, nominal, missing = {
        "mixed": (1_000_000, 16, 16, 0.05),
        "filtered": (1_000_000, 16, 16, 0.05),
        "numeric": (1_000_000, 32, 0, 0.0),
        "wide": (20_000, 1000, 0, 0.0),
        "narrow": (1_000_000, 3, 0, 0.0),
    }[name]
    work = synthetic(int(rows * scale), numeric, nominal, missing, rng)
    if name == "filtered":
        work.conditions, work.kept = ("c10>=0", "c17=0"), (work.rows[:, 10] >= 0) & (work.rows[:, 17] == 0)
    return work


def distances(work: Workload, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The default distance of methods.md, with equal weights; for embeddings, one that ranks alike."""
    if work.is_embedding:
        return np.asarray(1 - rows @ query)
    total = np.zeros(len(rows))
    for column, q, is_nominal in zip(rows.T, query, work.nominal, strict=True):
        gaps = np.isnan(column)
        if np.isnan(q):
            total += np.where(gaps, 0, 1 if is_nominal else np.maximum(column, 1 - column))
        else:
            total += column != q if is_nominal else np.where(gaps, max(q, 1 - q), np.abs(column - q))
    return total / len(query)


def check(work: Workload, answers: str) -> None:
    rows, queries, lines = np.asfortranarray(work.scaled(work.rows)), work.scaled(work.queries), answers.splitlines()
    for i in range(0, len(queries), len(queries) // 100):
        truth = np.full(len(rows), np.inf)
        truth[work.kept] = distances(work, rows, queries[i])[work.kept]
        found = json.loads(lines[i])["neighbours"]
        ids = [n["id"] for n in found]
        reported = truth[ids] if work.is_embedding else [n["distance"] for n in found]
        slack = 1e-5 if work.is_embedding else 1e-9
        if len(set(ids)) != K or not np.allclose([truth[ids], reported], np.sort(truth)[:K], rtol=0, atol=slack):
            sys.exit(f"query {i}: wrong neighbours")


def fastest(run: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def timed(search: Callable[[np.ndarray], object], queries: np.ndarray, batch: int) -> Times:
    return fastest(lambda: [search(q[None]) for q in queries[:8]]) / 8, fastest(lambda: search(queries[:batch])) / batch


def time_peers(work: Workload) -> dict[str, Times]:
    """A peer gets only the rows that a filter keeps, and zeros for gaps."""
    rows, queries = (np.nan_to_num(work.scaled(v)).astype("f4") for v in (work.rows[work.kept], work.queries))
    width = rows.shape[1]

    def of_faiss(index: faiss.Index, batch: int) -> Times:
        index.train(rows[:20_000])
        index.add(rows)
        return timed(lambda asked: index.search(asked, K), queries, batch)

    if work.is_embedding:  # the product alone, without picking the best
        return {
            "faiss flat": of_faiss(faiss.IndexFlatIP(width), 64),
            "numpy": timed(lambda q: q @ rows.T, queries, 256),
        }
    times = {"faiss L1": of_faiss(faiss.IndexFlat(width, faiss.METRIC_L1), 32)}
    if width == 32:
        times["faiss fast-scan (approximate)"] = of_faiss(faiss.IndexPQFastScan(width, width, 4), 256)
    if width < 4:  # a single call is mostly Python's time, so the batch stands for both
        tree = KDTree(rows)
        times["scipy k-d tree"] = (fastest(lambda: tree.query(queries, K, p=1)) / len(queries),) * 2
    return times


def time_sain(sain: str, work: Workload, folder: Path) -> Times:
    """A whole process, less the same process with one query."""
    for name, part in {"rows": work.rows, "all": work.queries, "one": work.queries[:1]}.items():
        pd.DataFrame(part).add_prefix("c").to_parquet(folder / f"{name}.parquet")
    kinds = [f'c{j} = {{ kind = "nominal" }}' for j in np.flatnonzero(work.nominal)]
    kinds += ['c = { kind = "embedding", prefix = true }'] * work.is_embedding
    (folder / "kinds.toml").write_text("\n".join(["[columns]", *kinds]))
    stored = folder / "rows.sain"
    subprocess.run(
        [sain, "index", folder / "rows.parquet", "--schema", folder / "kinds.toml", "-o", stored], check=True
    )
    print(f"{sum(file.stat().st_size for file in stored.iterdir()) / work.rows.size:.2f} bytes a cell")

    def search(queries: str, *extra: str) -> str:
        command = [sain, "search", str(stored), "--query", f"{folder}/{queries}.parquet", "--k", str(K), *extra]
        command += ["--threads", "1", "--format", "json", *(f"--where={test}" for test in work.conditions)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    answers = search("all")
    if answers != search("all", "--batch", "1"):
        sys.exit("one at a time and batched answers differ")
    check(work, answers)
    start_up, count = fastest(lambda: search("one")), len(work.queries) - 1
    one, batch = fastest(lambda: search("all", "--batch", "1")), fastest(lambda: search("all"))
    return (one - start_up) / count, (batch - start_up) / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sain", help="path of the sain binary")
    parser.add_argument("workload", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies a synthetic workload's rows")
    args = parser.parse_args()

    work = workload(args.workload, args.seed, args.scale)
    with threadpool_limits(1):
        times = time_peers(work)
    yardstick = np.min([time for name, time in times.items() if "approximate" not in name], axis=0)
    with tempfile.TemporaryDirectory() as folder:
        times["sain"] = time_sain(args.sain, work, Path(folder))

    print((pd.DataFrame(times, index=["ms, one query", "ms, in a batch"]).T * 1e3).round(4).to_string())
    ratios, targets = yardstick / times["sain"], TARGETS[args.workload]
    print(f"{args.workload}: {ratios[0]:.2f}x one query, {ratios[1]:.2f}x batch; targets {targets[0]}x, {targets[1]}x")
    return 0 if (ratios >= targets).all() else 1


if __name__ == "__main__":
    sys.exit(main())
