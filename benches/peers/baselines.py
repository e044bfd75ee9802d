"""Prints the AUC of scikit-learn's equivalent of each baseline, on the folds of the crate's tests.

Usage: baselines.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

Scores = NDArray[np.float64]
KNOWN_LATER = "id death d.time slos charges totcst totmcst avtisst sfdm2 dnr dnrday surv2m surv6m prg2m prg6m sps aps"


def models(rows: int) -> dict[str, BaseEstimator]:
    # scikit-learn's alpha is per batch of 200, and ours is on the summed loss.
    alpha = min(200, rows) / rows
    return {
        "logistic": LogisticRegression(max_iter=1000),
        "knn": KNeighborsClassifier(10),
        "subspace-knn": BaggingClassifier(
            KNeighborsClassifier(10, algorithm="brute"), 30, max_features=0.5, bootstrap=False, random_state=0
        ),
        "svm": SVC(),
        "quadratic-svm": SVC(kernel="poly", degree=2, coef0=1),
        "cubic-svm": SVC(kernel="poly", degree=3, coef0=1),
        "mlp": MLPClassifier((10, 5), "logistic", alpha=alpha, learning_rate_init=0.02, max_iter=60, random_state=0),
        "tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5, random_state=0),
        "bagged-trees": RandomForestClassifier(criterion="entropy", random_state=0),
        "boosted-trees": HistGradientBoostingClassifier(
            max_depth=3, min_samples_leaf=5, l2_regularization=1, early_stopping=False
        ),
    }


def naive_bayes(train: pd.DataFrame, labels: "pd.Series[bool]", test: pd.DataFrame, nominal: list[str]) -> Scores:
    """One model per column on its known cells, as scikit-learn has none for mixed types with gaps."""
    prior = np.log(labels.mean() / (1 - labels.mean()))
    log_odds = np.zeros(len(test))
    for name in train:
        known, asked = train[name].notna(), test[name].notna().to_numpy()
        model = make_pipeline(OrdinalEncoder(), CategoricalNB()) if name in nominal else GaussianNB()
        log_chances = model.fit(train.loc[known, [name]], labels[known]).predict_log_proba(test.loc[asked, [name]])
        own_prior = np.log(labels[known].mean() / (1 - labels[known].mean()))
        log_odds[asked] += log_chances[:, 1] - log_chances[:, 0] - own_prior
    return np.asarray(log_odds + prior)


def fold_scores(
    train: pd.DataFrame, labels: "pd.Series[bool]", test: pd.DataFrame, nominal: list[str]
) -> dict[str, Scores]:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    numeric = [name for name in train if name not in nominal]
    encoder = ColumnTransformer(
        [
            ("nominal", OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False), nominal),
            ("numeric", numbers, numeric),
            ("gaps", MissingIndicator(error_on_new=False), numeric),
        ]
    ).fit(train)
    x, queries = encoder.transform(train), encoder.transform(test)
    scores = {"naive-bayes": naive_bayes(train, labels, test, nominal)}
    for name, model in models(len(train)).items():
        model.fit(x, labels)
        scores[name] = model.decision_function(queries) if "svm" in name else model.predict_proba(queries)[:, 1]
    return scores


def report(
    title: str, inputs: pd.DataFrame, labels: "pd.Series[bool]", nominal: list[str], every: int, folds: int
) -> None:
    """Fold f tests the rows whose number leaves f when divided by `every`."""
    aucs: dict[str, list[float]] = {}
    for fold in range(folds):
        is_test = np.arange(len(inputs)) % every == fold
        for name, scores in fold_scores(inputs[~is_test], labels[~is_test], inputs[is_test], nominal).items():
            aucs.setdefault(name, []).append(roc_auc_score(labels[is_test], scores))
    for name, values in aucs.items():
        print(f"{title:10} {name:14} {np.mean(values):.4f}")


def main(data: Path) -> None:
    heart = pd.read_csv(data / "heart-disease/cleveland.csv", na_values="?")
    report("cleveland", heart.drop(columns="num"), heart["num"] > 0, ["cp", "restecg", "thal"], 10, 10)
    support = pd.read_csv(data / "support2/support2.csv").drop(columns=KNOWN_LATER.split())
    inputs = support.drop(columns="hospdead")
    nominal = [name for name in inputs if not pd.api.types.is_numeric_dtype(inputs[name])]
    report("support2", inputs, support["hospdead"] == 1, nominal, 4, 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
