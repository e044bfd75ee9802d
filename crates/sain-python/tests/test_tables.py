"""Tables go in as they are."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sain


def distances(records, query, **options):
    found = sain.Repository.build(records, **options).search(query, k=99)
    return found.distances[0][np.argsort(found.ids[0])].tolist()


def test_every_library_gives_the_same_answer(heart):
    X, y = heart.drop(columns="disease"), heart.disease.to_numpy()
    forms = [X, X.convert_dtypes(), pl.from_pandas(X), pa.Table.from_pandas(X), X.to_numpy(), X.to_dict("records")]
    first, *others = (sain.SainClassifier("wwknn").fit(form, y).predict_proba(form) for form in forms)
    assert all((other == first).all() for other in others)


def test_an_ordered_categorical_keeps_its_order():
    stages = pd.Categorical(["I", "II", "IV"], ["I", "II", "III", "IV"], ordered=True)
    assert distances(pd.DataFrame({"stage": stages}), {"stage": "I"}) == pytest.approx([0, 1 / 3, 1])
    assert distances(pd.DataFrame({"stage": stages.as_unordered()}), {"stage": "I"}) == [0, 1, 1]


def test_dates_are_times_and_strings_are_words():
    seen = pd.DataFrame({"seen": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-11"])})
    assert distances(seen, {"seen": datetime.date(2024, 1, 1)}) == pytest.approx([0, 0.2, 1])
    assert distances(pd.DataFrame({"code": ["250.1", "250.10", "NA"]}), {"code": "250.1"}) == [0, 1, 1]


def test_cells_may_be_arrays():
    rng = np.random.default_rng(0)
    for kind, shape in [("embedding", 8), ("signal", 40), ("signal", (2, 40)), ("image", (12, 12))]:
        frame = pd.DataFrame({"cell": [*rng.random((6, *np.atleast_1d(shape))), None]})
        found = distances(frame, frame.iloc[[3]], kinds={"cell": kind})
        assert found[3] < 1e-6 < found[0] and found[6] == 1, kind


def test_large_keys_stay_apart_and_gap_codes_are_remembered():
    frame = pd.DataFrame({"mrn": 1_800_000_000_000_000_000 + np.arange(4), "bp": [120, -999, 130, 200]})
    repository = sain.Repository.build(frame, key="mrn", na={"bp": [-999]})
    assert repository.remove(frame.mrn[2]) == [2] and len(repository) == 3
    assert repository.search({"bp": -999}, k=1).keys.tolist() == [["1800000000000000001"]]


@pytest.mark.parametrize("way", ["column", "index", "groups"])
def test_repeated_patients_do_not_flatter_a_score(way):
    rng = np.random.default_rng(3)
    patient = rng.permutation(np.repeat(np.arange(120), 4))
    frame = pd.DataFrame(rng.normal(size=(120, 4))[patient] + rng.normal(size=(480, 4)) / 50, columns=list("abcd"))
    y, model = rng.integers(2, size=120)[patient], sain.SainClassifier("knn", k=3)
    named = frame.assign(patient_id=patient)
    X = {"column": named, "index": named.set_index("patient_id"), "groups": frame}[way]
    groups = patient if way == "groups" else None
    assert abs(sain.evaluate(model, X, y, groups=groups).metrics.loc["auc", "value"] - 0.5) < 0.13
    assert sain.evaluate(model, frame, y).metrics.loc["auc", "value"] > 0.95


def test_embeddings_of_32_bits_are_kept_as_they_are():
    vectors = np.random.default_rng(0).normal(size=(5, 8)).astype("f4")
    listed = sain.Repository.build(pd.DataFrame({"e": list(vectors)}))
    schema = {"columns": {"e": {"kind": "embedding", "prefix": True}}}
    gathered = sain.Repository.build(pd.DataFrame(vectors).add_prefix("e"), schema=schema)
    for repository in (listed, gathered):
        assert (np.stack(repository.to_frame()["e"]) == vectors.astype("f8")).all()
