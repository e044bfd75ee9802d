import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DATA = Path(__file__).parents[3] / "data"


@pytest.fixture
def data():
    return DATA


@pytest.fixture
def heart():
    return pd.read_csv(DATA / "cleveland.csv", na_values="?", float_precision="round_trip")


@pytest.fixture
def followed():
    """Heart failure, with scikit-survival's outcome."""
    frame = pd.read_csv(DATA / "heart-failure.csv", float_precision="round_trip")
    y = np.rec.fromarrays([frame.pop("DEATH_EVENT") == 1, frame.pop("time").astype(float)], names="died,days")
    return frame, np.asarray(y)


@pytest.fixture
def command(tmp_path):
    """Runs the command that the package brings, and gives its lines of JSON."""

    def run(*words):
        line = [sys.executable, "-m", "sain", *map(str, words), "--format", "json"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run
