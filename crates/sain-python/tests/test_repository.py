import pickle

import numpy as np
import pandas as pd
import pytest
import sain
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline


def test_search_is_a_plain_scans():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.random((3000, 6)), np.zeros(6), np.ones(6)])
    queries, repository = rng.random((40, 6)), sain.Repository.build(rows)
    truth = cdist(queries, rows, "cityblock") / 6
    found = repository.search(queries, k=7)
    assert (found.ids == truth.argsort(axis=1)[:, :7]).all()
    np.testing.assert_allclose(found.distances, np.sort(truth)[:, :7], atol=1e-11)
    within = repository.search(queries, delta=0.1, where="x0>=0.5")
    assert [set(ids) for ids in within.ids] == [
        set(np.flatnonzero((row <= 0.1) & (rows[:, 0] >= 0.5))) for row in truth
    ]
    alone = repository.search(dict(zip(repository.criteria, queries[0], strict=True)), k=7)
    assert (alone.distances[0] == found.distances[0]).all()


def test_a_repository_is_the_commands_and_changes_in_its_folder(heart, data, command, tmp_path):
    heart["mrn"] = [f"MRN-{row}-X" for row in heart.index]
    repository = sain.Repository.build(heart[:300], key="mrn", target="disease", categorical=["cp", "restecg", "thal"])
    assert pickle.loads(pickle.dumps(repository)).to_frame().equals(repository.to_frame())
    repository.save(tmp_path / "r.sain")
    with pytest.raises(FileExistsError):
        repository.save(tmp_path / "r.sain")
    assert repository.add(heart[300:]) == [300, 301, 302]
    with pytest.raises(ValueError, match="already"):
        repository.add(heart[302:])
    with pytest.raises(KeyError):
        repository.remove(["MRN-76-X", "nobody"])
    repository.remove("MRN-76-X")
    repository.upsert(heart[5:6].assign(age=44))
    assert not any(b"MRN-76-X" in file.read_bytes() for file in (tmp_path / "r.sain").iterdir())

    opened = sain.Repository.open(tmp_path / "r.sain")
    assert len(opened) == 302 and opened.to_frame("MRN-5-X").age.tolist() == [44]
    printed = command("search", "r.sain", "--query", data / "patient.csv", "--k", 5)[0]["neighbours"]
    found = opened.search(data / "patient.csv", k=5)
    assert found.to_frame()[["id", "distance", "key", "outcome"]].to_dict("records") == printed
    assert found.keys[0].tolist() == [neighbour["key"] for neighbour in printed]
    assert sain.SainClassifier("delta").fit(opened).classes_.tolist() == ["no", "yes"]


def test_the_graph_serves_dbscan_and_tsne():
    rng = np.random.default_rng(1)
    ward = np.repeat(["east", "west"], 40)
    frame = pd.DataFrame({"ward": ward, "age": np.where(ward == "east", 30, 70) + rng.normal(size=80)})
    labels = make_pipeline(sain.NeighboursTransformer(delta=0.1), DBSCAN(0.1, metric="precomputed")).fit_predict(frame)
    assert labels.tolist() == [0] * 40 + [1] * 40
    tsne = TSNE(perplexity=10, metric="precomputed", init="random", random_state=0)
    points = make_pipeline(sain.NeighboursTransformer(32), tsne).fit_transform(frame)
    assert (ward[cdist(points, points).argsort(axis=1)[:, 1]] == ward).all()
