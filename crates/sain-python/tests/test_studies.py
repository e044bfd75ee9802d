import doctest
import importlib
import stat

import numpy as np
import pandas as pd
import pytest
import sain
from sklearn.metrics import brier_score_loss


def test_an_evaluation_is_the_commands(heart, data, command, tmp_path):
    model = sain.SainClassifier("logistic", ignore="sex")
    found = sain.evaluate(model, heart.drop(columns="disease"), heart.disease, folds=5, subgroups="sex")
    flags = ["--target", "disease", "--method", "logistic", "--ignore", "sex", "--folds", 5, "--subgroups", "sex"]
    printed = command("evaluate", data / "cleveland.csv", *flags)[0]
    assert found.json["metrics"] == printed["metrics"] and set(found.subgroups.records) == {97, 206}
    rows = found.predictions.sort_values("record")
    assert found.metrics.value["brier"] == pytest.approx(brier_score_loss(heart.disease == "yes", rows.probability_yes))
    found.report(tmp_path / "report.html")
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


def test_an_outside_cohort_scores_alike_however_it_is_given(heart):
    model, train, test = sain.SainClassifier("logistic"), heart[::2], heart[1::2]
    X, y = train.drop(columns="disease"), train.disease.to_numpy()
    pair = test.drop(columns="disease"), test.disease.to_numpy()
    expected = brier_score_loss(pair[1] == "yes", sain.SainClassifier("logistic").fit(X, y).predict_proba(test)[:, 1])
    for found in [
        sain.evaluate(model, train, "disease", test=test),
        sain.evaluate(model, X, y, test=pair),
        sain.evaluate(model.fit(X, y), test=pair),
    ]:
        assert found.metrics.value["brier"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="training"):
        sain.evaluate(model, train, "disease", test=train)


def test_a_comparison_pairs_the_methods(followed):
    found = sain.compare(sain.SainSurvival(), *followed, methods=["cox", "delta"], folds=3)
    cox, delta = found.metrics.loc["harrell_c"].value
    difference = found.differences.query("metric == 'harrell_c' and method == 'delta'").value.item()
    assert difference == pytest.approx(delta - cox) and "delta" in found._repr_html_()


def test_visits_remember_their_key_and_outcome():
    rng = np.random.default_rng(2)
    patients = pd.DataFrame({"mrn": np.arange(500, 560), "died": np.arange(60) % 2})
    events = patients.loc[patients.index.repeat(3)].assign(day=np.tile([0, 5, 50], 60), test="crp")
    events["result"] = np.where(events.day == 50, 1e3, 4 * events.pop("died") + rng.random(180))
    layout = {"key": "mrn", "when": "day", "variable": "test", "value": "result", "as_of": 10}
    records = sain.visits(events, patients=patients, target="died", **layout)
    np.testing.assert_allclose(records.crp_mean, events[events.day < 10].groupby("mrn").result.mean())
    model = sain.SainClassifier("logistic").fit(records)
    assert model.predict(sain.visits(events[3:4], like=model, **layout)).tolist() == ["1"]


def test_matching_and_treatments_remove_a_confounder():
    rng = np.random.default_rng(4)
    age = rng.uniform(40, 80, 1500)
    drug = np.where(rng.random(1500) < (age - 35) / 100, "new", "old")
    frame = pd.DataFrame({"age": age, "drug": drug, "stay": age / 2 - 3 * (drug == "new") + rng.normal(size=1500) / 2})
    matched = sain.match(frame, "drug=new", caliper=0.01, target="stay")
    stays = matched.rows.groupby("drug", observed=True).stay.mean()
    assert stays["new"] - stays["old"] == pytest.approx(-3, abs=0.2)
    assert abs(matched.balance.after_standardised[0]) < 0.05 < matched.balance.before_standardised[0]
    arms = sain.by_treatment(frame, {"age": 60}, "drug", reference="old", target="stay")
    assert arms.arms.difference_in_mean[1] == pytest.approx(-3, abs=0.5) and "not a trial" in arms._repr_html_()


@pytest.mark.parametrize("module", ["_estimators", "_explore", "_graph", "_repository", "_study"])
def test_the_docstrings_examples(module):
    failed, tried = doctest.testmod(importlib.import_module(f"sain.{module}"))
    assert tried and not failed
