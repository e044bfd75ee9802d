"""Times pandas on the tables of `benches/input.rs`. SAIN_DATA names the folder that holds diabetes-130."""

import io
import os
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

BLOCK_ROWS = 10_000


def csv(rows: int, columns: int, coded: int) -> bytes:
    """Numbers of four decimals, or codes in the last `coded` columns. Long tables repeat one block."""
    rng = np.random.default_rng(1)
    block = min(rows, BLOCK_ROWS)
    values = np.hstack([rng.uniform(-3, 3, (block, columns - coded)), rng.integers(0, 10, (block, coded))])
    text = io.BytesIO()
    np.savetxt(text, values, fmt=["%.4f"] * (columns - coded) + ["%.1f"] * coded, delimiter=",")
    header = ",".join(f"c{column}" for column in range(columns)) + "\n"
    return header.encode() + text.getvalue() * (rows // block)


def parse(text: bytes) -> object:
    return pd.read_csv(io.BytesIO(text), low_memory=False)


def report(name: str, read: Callable[[], object]) -> None:
    sys.stdout.write(f"{name}: {min(timeit.repeat(read, number=1, repeat=3)) * 1000:.1f} ms\n")


def main() -> None:
    for rows, columns, coded in [(1_000_000, 32, 0), (100, 60_000, 0), (2000, 45, 37), (2000, 1000, 0)]:
        report(f"{rows}x{columns}", partial(parse, csv(rows, columns, coded)))
    if "SAIN_DATA" in os.environ:
        path = Path(os.environ["SAIN_DATA"]) / "diabetes-130/diabetic_data.csv.gz"
        report("diabetes-130", partial(pd.read_csv, path, na_values="?", keep_default_na=False, low_memory=False))


if __name__ == "__main__":
    main()
