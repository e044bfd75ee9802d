"""Summarises the same Parquet events with sain and with polars, on one thread, and checks that they agree.

cargo build --release -p sain-io --features parquet --example visits
python benches/peers/visits.py target/release/examples/visits EVENTS.parquet [--events N] [--by-time]

The events are made up, and are written only if the file is not there yet.
"""

import argparse
import datetime
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

CODES = [f"LAB{code:02}" for code in range(20)]
EVENTS_A_PATIENT = 2000
GROUP_ROWS = 1_000_000
DAYS = 400
REPEATS = 5
START = datetime.date(2020, 1, 1)
AS_OF = datetime.date(2021, 1, 1)
SUMMARIES = ["first", "last", "mean", "min", "max", "slope", "count", "since"]


def write_events(path: Path, events: int, by_time: bool) -> None:
    """In the order of patient and time, as MEDS asks, or in the order of time alone, as a log is."""
    rng = np.random.default_rng(1)
    types = [pa.int64(), pa.timestamp("us"), pa.string(), pa.float32()]
    schema = pa.schema(zip(["subject_id", "time", "code", "numeric_value"], types, strict=True))
    with pq.ParquetWriter(path, schema) as writer:
        for first in range(0, events, GROUP_ROWS):
            rows = np.arange(first, min(first + GROUP_ROWS, events))
            if by_time:
                patients, share = rng.integers(0, events // EVENTS_A_PATIENT, len(rows)), rows / events
            else:
                patients = rows // EVENTS_A_PATIENT
                share = (rows % EVENTS_A_PATIENT + rng.random(len(rows)) / 2) / EVENTS_A_PATIENT
            times = np.datetime64(START, "us") + (share * DAYS * 86_400e6).astype("timedelta64[us]")
            codes = pa.array(CODES).take(rng.integers(0, len(CODES), len(rows)))
            values = rng.normal(100, 20, len(rows)).round(1).astype(np.float32)
            writer.write_table(pa.table([patients + 10_000_000, times, codes, values], schema=schema))


def summarise(path: Path, streams: bool) -> pl.DataFrame:
    """A record for each patient. It trusts that the events are in the order of time, which sain does not."""
    day, value = pl.col("day"), pl.col("value")
    days = (pl.col("time") - datetime.datetime.combine(AS_OF, datetime.time())).dt.total_microseconds() / 86_400e6
    events = pl.scan_parquet(path).with_columns(day=days, value=pl.col("numeric_value").cast(pl.Float64))
    sums = (
        events.filter(day <= 0)
        .with_columns(square=day * day, product=day * value)
        .group_by("subject_id", "code")
        .agg(
            pl.col("square", "product").mean(),
            first=value.first(),
            last=value.last(),
            mean=value.mean(),
            min=value.min(),
            max=value.max(),
            count=pl.len(),
            since=day.max(),
            day=day.mean(),
        )
    )
    slope = (pl.col("product") - day * pl.col("mean")) / (pl.col("square") - day * day)
    summaries = sums.with_columns(slope=slope, since=-pl.col("since"))
    by_code = summaries.collect(engine="streaming" if streams else "in-memory")
    return by_code.pivot("code", index="subject_id", values=SUMMARIES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("path", type=Path)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--by-time", action="store_true")
    parser.add_argument("--in-memory", action="store_true", help="use that engine of polars, not its streaming one")
    args = parser.parse_args()
    if not args.path.exists():
        write_events(args.path, args.events, args.by_time)

    # They take turns, as whichever reads the file first also waits for the disk.
    own, peers = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "records.csv"
            said = subprocess.check_output([args.program, args.path, str(AS_OF), output], text=True)
            ours = pl.read_csv(output, infer_schema_length=None)
        own.append(float(said.split()[0]))
        start = time.perf_counter()
        theirs = summarise(args.path, streams=not args.in_memory)
        peers.append(time.perf_counter() - start)

    ours, theirs = ours.sort("subject_id"), theirs.sort("subject_id")
    for code in CODES:
        for summary in SUMMARIES:
            np.testing.assert_allclose(ours[f"{code}_{summary}"], theirs[f"{summary}_{code}"], rtol=1e-6, atol=1e-6)
    ratio: float = np.median(peers) / np.median(own)
    sys.stdout.write(f"sain {np.round(own, 2)} s, polars {pl.__version__} {np.round(peers, 2)} s: {ratio:.1f} times\n")


if __name__ == "__main__":
    main()
