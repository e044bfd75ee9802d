import pickle

import numpy as np
import pandas as pd
import pytest
import sain
from sain import NeighboursTransformer, SainClassifier, SainRegressor, SainSurvival
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sksurv import metrics
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator

QUICK_NETWORK = {"hidden": [3], "chains": 2, "draws": 40, "warm_up": 60}
CLASSIFIERS = "sain delta wwknn label-transfer pca-knn logistic naive-bayes knn subspace-knn svm mlp tree"
REGRESSORS = "sain delta pca-knn rbf ridge knn subspace-knn mlp tree"
ESTIMATORS = [
    *(SainClassifier(method) for method in CLASSIFIERS.split()),
    *(SainRegressor(method) for method in REGRESSORS.split()),
    *(
        kind(method, trees=20)
        for kind in (SainClassifier, SainRegressor)
        for method in ("bagged-trees", "boosted-trees")
    ),
    *(kind("bayes-net", **QUICK_NETWORK) for kind in (SainClassifier, SainRegressor)),
    SainRegressor("input-doubling", centres=20, width=2, penalty=1e-4, restarts=1),
    SainClassifier("knn", smote=True),
    SainClassifier("logistic", class_weights=True, pca=True, conformal=True),
    SainClassifier("naive-bayes", select="genetic", population=4, generations=2),
    SainRegressor("ridge", select="pearson"),
    NeighboursTransformer(),
]


def exemptions(estimator):
    if isinstance(estimator, SainRegressor) and estimator.method == "subspace-knn":
        reason = "one criterion in ten matters, and the members that do not see it hold R2 below the check's 0.5"
        return {"check_regressors_train": reason}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exemptions)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["sain", "wwknn", "logistic", "boosted-trees"])
def test_python_and_the_command_give_the_same_bits_and_share_files(method, heart, data, command, tmp_path):
    model = SainClassifier(method, categorical=["cp", "thal"]).fit(heart.drop(columns="disease"), heart.disease)
    table = [data / "cleveland.csv", "--target", "disease", "--categorical", "cp,thal", "--method", method]
    command("fit", *table, "-o", "theirs")
    model.save(tmp_path / "ours")
    expected = model.predict_proba(heart)
    for name in ("theirs", "ours"):
        printed = command("predict", name, "--query", data / "cleveland.csv")
        assert [[line["probabilities"][label] for label in model.classes_] for line in printed] == expected.tolist()
    assert (sain.load(tmp_path / "theirs").predict_proba(heart) == expected).all()


def test_a_grid_search_tunes_a_pipeline(heart):
    pipeline = make_pipeline(StandardScaler(), SainClassifier("delta"))
    search = GridSearchCV(pipeline, {"sainclassifier__k": np.array([1, 25])}, scoring="roc_auc", n_jobs=2)
    search.fit(heart.drop(columns="disease"), heart.disease)
    assert search.best_params_ == {"sainclassifier__k": 25} and search.best_score_ > 0.87


def test_an_explanation_adds_up_and_shows_itself(heart):
    model = SainClassifier(key="mrn").fit(heart.assign(mrn=[f"M{row}" for row in heart.index]), "disease")
    explained = model.explain(heart.head(3), where="age>=60")
    parts = pd.concat([explained.criteria, explained.neighbours]).groupby("query").contribution.sum()
    np.testing.assert_allclose(explained.answers.base + parts, explained.answers.score, atol=1e-6)
    np.testing.assert_allclose(1 / (1 + np.exp(-explained.answers.score)), explained.answers.probability_yes, atol=1e-6)
    assert (explained.neighbours.key == "M" + explained.neighbours.id.astype(str)).all()
    assert (heart.age[explained.neighbours.id] >= 60).all()
    assert "thalach" in explained._repr_html_() and b"M302" not in pickle.dumps(model)
    assert set(model.overview().importance.name) == set(heart.columns) - {"disease"}


def test_an_abstention_is_no_guess():
    model = SainClassifier("delta", delta=0.1).fit(pd.DataFrame({"x": [0.0, 10.0]}), [3, 7])
    queries = pd.DataFrame({"x": [0.1, 5.0]})
    assert model.predict(queries).tolist() == [3, None] and np.isnan(model.predict_proba(queries)[1]).all()
    assert "no record within" in model.answers(queries).abstained[1]


def test_survival_is_kaplan_meiers_and_suits_scikit_survivals_scorers(followed):
    X, y = followed
    times, expected = kaplan_meier_estimator(y["died"], y["days"])
    curve = SainSurvival("delta", k=len(X)).fit(X, y).predict_survival_function(X.head(1))[0]
    np.testing.assert_allclose(curve(times), expected, atol=1e-12)
    assert np.isnan(curve(times[-1] + 1))

    model = pickle.loads(pickle.dumps(clone(SainSurvival()).fit(X[::2], y[::2])))
    harrell = metrics.concordance_index_censored(y["died"][1::2], y["days"][1::2], model.predict(X[1::2]))[0]
    assert harrell > 0.65 and model.score(X[1::2], y[1::2]) == pytest.approx(harrell, abs=2e-3)
    at = [30, 90, 180]
    for scorer, least in [
        (metrics.as_concordance_index_ipcw_scorer(SainSurvival("cox"), tau=200), 0.65),
        (metrics.as_cumulative_dynamic_auc_scorer(SainSurvival("cox"), times=at), 0.65),
        (metrics.as_integrated_brier_score_scorer(SainSurvival("cox"), times=at), -0.2),
    ]:
        assert scorer.fit(X[::2], y[::2]).score(X[1:-4:2], y[1:-4:2]) > least


def test_incidence_is_aalen_johansens():
    rng = np.random.default_rng(1)
    y = np.rec.fromarrays([rng.integers(3, size=200), rng.integers(1, 50, 200).astype(float)], names="cause,days")
    model = SainSurvival("delta", k=200).fit(rng.normal(size=(200, 1)), y)
    times, expected = cumulative_incidence_competing_risks(y["cause"], y["days"])
    np.testing.assert_allclose(model.predict_cumulative_incidence([[0.0]], 2)[0](times), expected[2], atol=1e-12)


def test_errors_are_the_usual_kinds_and_name_keywords(heart, tmp_path):
    with pytest.raises(ValueError, match="k= does not apply to svm"):
        SainClassifier("svm", k=3).fit(heart, "disease")
    with pytest.raises(TypeError, match="neighbors"):
        SainClassifier(neighbors=3)
    with pytest.raises(ValueError, match='event="CNSR=0"'):
        SainSurvival().fit(heart.assign(CNSR=heart.sex), {"time": "age", "event": "CNSR"})
    with pytest.raises(ValueError, match="would give itself away"):
        SainClassifier().fit(heart, heart.disease)
    with pytest.raises(FileNotFoundError):
        sain.load(tmp_path / "absent")
