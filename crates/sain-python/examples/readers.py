"""Reads a Stata file, EDF recordings and DICOM images through their usual readers, and learns from all three.

It needs `pip install edfio pydicom`. The patients are simulated, and their files are written to a temporary folder.
"""

import tempfile
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import pydicom
import sain


def simulate(folder: Path, patients: int = 60) -> None:
    """The ill have a slower rhythm in their EEG, and a bright spot in their scan."""
    rng = np.random.default_rng(0)
    ill = rng.random(patients) < 0.5
    stage = pd.cut(rng.random(patients), 3, labels=["early", "middle", "late"])
    table = {"patient_id": np.arange(patients), "age": rng.integers(40, 85, patients), "stage": stage, "ill": ill * 1}
    pd.DataFrame(table).to_stata(folder / "cohort.dta", write_index=False)
    for patient, is_ill in enumerate(ill):
        rhythm = np.sin(np.arange(256) * (0.3 if is_ill else 0.5) + rng.uniform(0, 6))
        channels = [edfio.EdfSignal(rhythm + rng.normal(size=256), 128, label=label) for label in ("O1", "O2")]
        edfio.Edf(channels).write(folder / f"{patient}.edf")

        pixels = rng.integers(200, size=(32, 32), dtype=np.uint16)
        pixels[10:16, 10:16] += np.uint16(60 * is_ill)
        scan = pydicom.Dataset()
        scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        scan.set_pixel_data(pixels, "MONOCHROME2", 16)
        scan.save_as(folder / f"{patient}.dcm", enforce_file_format=True)


def read(folder: Path) -> pd.DataFrame:
    """A row for each patient, in which a recording is a matrix of channels and a scan a matrix of pixels."""
    cohort = pd.read_stata(folder / "cohort.dta")
    recordings = [edfio.read_edf(folder / f"{patient}.edf") for patient in cohort["patient_id"]]
    cohort["eeg"] = pd.Series([np.array([signal.data for signal in recording.signals]) for recording in recordings])
    cohort["scan"] = pd.Series([pydicom.dcmread(folder / f"{it}.dcm").pixel_array for it in cohort["patient_id"]])
    return cohort


def main() -> float:
    """Prints the scores, and gives the AUC."""
    with tempfile.TemporaryDirectory() as name:
        simulate(Path(name))
        cohort = read(Path(name))
    model = sain.SainClassifier(kinds={"eeg": "signal", "scan": "image"})
    metrics = sain.evaluate(model, cohort, "ill", folds=3).metrics
    print(metrics)
    return float(metrics["value"]["auc"])


if __name__ == "__main__":
    main()
