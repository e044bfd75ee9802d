"""Times `sain search` beside FAISS on one thread, and checks its answers against a plain scan.

The yardstick is FAISS's exact L1 scan over as many f32 columns, the fastest exact peer. Exits 1
when an answer is wrong or a speed-up falls short of its target. The diabetes workload reads SAIN_DATA.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
import pandas as pd

K = 10
QUERIES = 2000
DIABETES = Path(os.environ.get("SAIN_DATA", ".")) / "diabetes-130/diabetic_data.csv.gz"
TARGETS = {"mixed": (20, 60), "numeric": (8, 30), "wide": (3, 8), "diabetes": (12, 25)}  # one query, batch


@dataclass
class Workload:
    """The last QUERIES rows of `values` are the queries. NaN is missing."""

    values: np.ndarray
    nominal: np.ndarray  # one flag per column


def synthetic(rows: int, numeric: int, nominal: int, missing: float, seed: int) -> Workload:
    """Correlated columns, a third of the numeric ones skewed, half of the nominal ones binary."""
    rng = np.random.default_rng(seed)
    rows, width = rows + QUERIES, numeric + nominal
    values = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, width)) / 3 + 0.6 * rng.normal(size=(rows, width))
    values[:, : numeric // 3] = np.exp(values[:, : numeric // 3] / 2)
    for j in range(numeric, width):
        cuts = [0.4] if j % 2 else np.linspace(-1.5, 1.5, rng.integers(2, 15))
        values[:, j] = np.digitize(values[:, j], cuts)
    values[rng.random(values.shape) < missing] = np.nan
    return Workload(values.round(4), np.arange(width) >= numeric)


def diabetes(seed: int) -> Workload:
    table = pd.read_csv(DIABETES, na_values="?", keep_default_na=False, low_memory=False)
    table = table.drop(columns=["encounter_id", "patient_nbr", "readmitted", "examide", "citoglipton"])
    table = table.sample(frac=1, random_state=seed)
    nominal = [c for c in table if table[c].dtype == object or c.endswith("_id")]
    table[nominal] = table[nominal].apply(lambda column: pd.factorize(column)[0]).replace(-1, np.nan)
    return Workload(table.to_numpy(float), table.columns.isin(nominal))


def workload(name: str, seed: int, scale: float) -> Workload:
    if name == "diabetes":
        return diabetes(seed)
    rows, numeric, nominal, missing = {
        "mixed": (1_000_000, 16, 16, 0.05),
        "numeric": (1_000_000, 32, 0, 0.0),
        "wide": (20_000, 1000, 0, 0.0),
    }[name]
    return synthetic(int(rows * scale), numeric, nominal, missing, seed)


def scaled(work: Workload) -> np.ndarray:
    low, high = np.nanmin(work.values[:-QUERIES], axis=0), np.nanmax(work.values[:-QUERIES], axis=0)
    unit = np.clip((work.values - low) / np.where(high > low, high - low, 1), 0, 1)
    return np.where(work.nominal, work.values, unit)


def distances(rows: np.ndarray, query: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """The default distance, with equal weights."""
    total = np.zeros(len(rows))
    for column, q, is_nominal in zip(rows.T, query, nominal, strict=True):
        gaps = np.isnan(column)
        if np.isnan(q):
            total += np.where(gaps, 0, 1 if is_nominal else np.maximum(column, 1 - column))
        else:
            total += column != q if is_nominal else np.where(gaps, max(q, 1 - q), np.abs(column - q))
    return total / len(query)


def fastest(run: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def time_faiss(index: faiss.Index, values: np.ndarray, batch: int) -> tuple[float, float]:
    """Seconds per query, asked one at a time and asked together."""
    rows, queries = np.split(np.ascontiguousarray(values, dtype="f4"), [-QUERIES])
    index.train(rows[:20_000])
    index.add(rows)
    one = fastest(lambda: [index.search(q[None], K) for q in queries[:8]]) / 8
    return one, fastest(lambda: index.search(queries[:batch], K)) / batch


def time_sain(sain: str, work: Workload, unit: np.ndarray, folder: str) -> tuple[float, float]:
    """Seconds per query as above: a whole process, less the same process with one query."""
    table = pd.DataFrame(work.values).add_prefix("c")
    for name, part in {"rows": table[:-QUERIES], "all": table[-QUERIES:], "one": table[-1:]}.items():
        part.to_csv(f"{folder}/{name}.csv", index=False)
    kinds = ["--categorical", ",".join(table.columns[work.nominal])] if work.nominal.any() else []
    subprocess.run([sain, "index", f"{folder}/rows.csv", *kinds, "-o", f"{folder}/rows.sain"], check=True)

    def search(queries: str, *extra: str) -> str:
        command = [sain, "search", f"{folder}/rows.sain", "--query", f"{folder}/{queries}.csv", "--k", str(K)]
        command += ["--threads", "1", "--format", "json", *extra]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    answers = search("all")
    if answers != search("all", "--batch", "1"):
        sys.exit("one at a time and batched answers differ")
    rows, lines = np.asfortranarray(unit[:-QUERIES]), answers.splitlines()
    for i in range(0, QUERIES, QUERIES // 100):
        truth = distances(rows, unit[i - QUERIES], work.nominal)
        found = json.loads(lines[i])["neighbours"]
        ids, reported = [n["id"] for n in found], [n["distance"] for n in found]
        nearest = np.sort(truth)[:K]
        if len(set(ids)) != K or not np.allclose(np.array([truth[ids], reported]), nearest, rtol=0, atol=1e-9):
            sys.exit(f"query {i}: wrong neighbours")
    start_up = fastest(lambda: search("one"))
    one, batch = fastest(lambda: search("all", "--batch", "1")), fastest(lambda: search("all"))
    return (one - start_up) / (QUERIES - 1), (batch - start_up) / (QUERIES - 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sain", help="path of the sain binary")
    parser.add_argument("workload", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies a synthetic workload's rows")
    args = parser.parse_args()

    faiss.omp_set_num_threads(1)
    work = workload(args.workload, args.seed, args.scale)
    unit = scaled(work)
    width, dense = unit.shape[1], np.nan_to_num(unit)
    times = {
        "faiss Gower": time_faiss(
            faiss.IndexFlat(width, faiss.METRIC_GOWER), np.where(work.nominal, -1 - unit, unit), 8
        ),
        "faiss L1": time_faiss(faiss.IndexFlat(width, faiss.METRIC_L1), dense, 32),
    }
    if args.workload in ("mixed", "numeric"):
        times["faiss fast-scan (approximate)"] = time_faiss(faiss.IndexPQFastScan(width, width, 4), dense, 256)
    with tempfile.TemporaryDirectory() as folder:
        times["sain"] = time_sain(args.sain, work, unit, folder)

    print((pd.DataFrame(times, index=["ms, one query", "ms, in a batch"]).T * 1e3).round(3).to_string())
    ratios, targets = np.divide(times["faiss L1"], times["sain"]), TARGETS[args.workload]
    print(f"{args.workload}: {ratios[0]:.1f}x one query, {ratios[1]:.1f}x batch; targets {targets[0]}x, {targets[1]}x")
    return 0 if (ratios >= targets).all() else 1


if __name__ == "__main__":
    sys.exit(main())
