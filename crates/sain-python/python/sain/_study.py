"""Scores a method on patients it has not seen, alone or beside others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sain import _data, _native
from sain._data import Names, Records
from sain._estimators import SainClassifier, SainRegressor, SainSurvival
from sain._progress import watching
from sain._results import Result, rows

Estimator = SainClassifier | SainRegressor | SainSurvival


class Validation(TypedDict, total=False):
    """How patients are held out and scored. Each keyword means what the command's flag of that name does.

    `split_at` is a column and a value: the model is fitted on the rows before it, and tested from it on.
    """

    folds: int | Literal["loo"]
    hold_out: float
    repeats: int
    random_folds: bool
    split_at: tuple[str, object]
    threshold: float
    positive: object
    subgroups: Names
    resamples: int
    time_unit: str


def _validation(given: Mapping[str, Any]) -> str:
    _data.check_keywords(given, Validation)
    written = {name.replace("_", "-"): value for name, value in given.items() if value is not None}
    for name in written.keys() & {"split-at", "subgroups"}:
        written[name] = _data.listed(written[name])
    if "positive" in written:
        written["positive"] = str(written["positive"])
    return json.dumps(written)


def _scores(metrics: Mapping[str, Any], **labels: object) -> list[dict[str, Any]]:
    return [labels | {"metric": name} | score for name, score in metrics.items()]


def _subgroups(evaluation: Mapping[str, Any], **labels: object) -> list[dict[str, Any]]:
    return [
        score
        for it in evaluation.get("subgroups", [])
        for score in _scores(it["metrics"], **labels, column=it["column"], group=it["value"], records=it["records"])
    ]


def _causes(evaluation: Mapping[str, Any], **labels: object) -> list[dict[str, Any]]:
    return [
        score for it in evaluation.get("causes", []) for score in _scores(it["metrics"], **labels, cause=it["cause"])
    ]


@dataclass(repr=False, kw_only=True)
class Evaluation(Result):
    """`metrics` has each score with its interval, and `predictions` each row's out-of-fold prediction."""

    metrics: pd.DataFrame
    subgroups: pd.DataFrame
    causes: pd.DataFrame
    predictions: pd.DataFrame


def evaluate(
    model: Estimator,
    X: Records = None,
    y: Any = None,
    *,
    groups: Any = None,
    test: Records | tuple[Records, Any] = None,
    **validation: Unpack[Validation],
) -> Evaluation:
    """Scores `model`'s method by cross-validation, refitting all of it in each fold. A patient stays in one fold.

    `X`, `y` and `groups` are as for `fit`. With `test`, it is fitted on all of `X` and scored on that outside cohort:
    a table with the outcome's columns, or a pair of records and outcome. With `test` and no `X`, a fitted `model` is
    scored as it is.

    >>> frame = pd.DataFrame({"dose": [dose / 4 for dose in range(40)], "ill": ["no"] * 20 + ["yes"] * 20})
    >>> float(evaluate(SainClassifier("logistic"), frame, "ill", folds=4).metrics.loc["auc", "value"])
    1.0
    """
    if X is None:
        if test is None:
            raise TypeError("give the records X, or an outside cohort test= for a fitted model")
        check_is_fitted(model)
        outside = model._outside(test, model.model_.outcome)
        found = _native.validate(model.model_, outside, _validation(validation), model._recipe())
    else:
        with watching("folds", model.progress) as watcher:
            found = _native.evaluate(*_arguments(model, X, y, groups, test, validation), watcher)
    _data.log(found.notes)
    answer = json.loads(found.json)
    return Evaluation(
        metrics=rows(_scores(answer["metrics"])).set_index("metric"),
        subgroups=rows(_subgroups(answer)),
        causes=rows(_causes(answer)),
        predictions=_data.frame(found.table(), ["record", "fold", "repeat"]),
        json=answer,
        _page=found.page,
    )


def _arguments(
    model: Estimator, X: Records, y: Any, groups: Any, test: Any, validation: Mapping[str, Any]
) -> tuple[Any, Any, str, str]:
    outside = None if test is None else model._outside(test, model._outcome_names(y))
    return model._records(X, y, groups), outside, _validation(validation), model._recipe()


@dataclass(repr=False, kw_only=True)
class Comparison(Result):
    """`metrics` has each method's scores, `differences` their paired differences from the first, `cost` their times."""

    metrics: pd.DataFrame
    differences: pd.DataFrame
    subgroups: pd.DataFrame
    causes: pd.DataFrame
    cost: pd.DataFrame


def compare(
    model: Estimator,
    X: Records,
    y: Any = None,
    *,
    methods: Sequence[str] = (),
    groups: Any = None,
    test: Records | tuple[Records, Any] = None,
    **validation: Unpack[Validation],
) -> Comparison:
    """Scores `methods` on the same folds. The default is all that suit the outcome.

    `model` gives the kind of outcome, the columns and the steps. Each method takes those of its parameters that it has.

    >>> frame = pd.DataFrame({"dose": [dose / 4 for dose in range(40)], "ill": ["no"] * 20 + ["yes"] * 20})
    >>> compare(SainClassifier(), frame, "ill", methods=["logistic", "tree"], folds=4).cost.index.tolist()
    ['logistic', 'tree']
    """
    with watching("fits", model.progress) as watcher:
        found = _native.compare(*_arguments(model, X, y, groups, test, validation), _data.listed(methods), watcher)
    _data.log(found.notes)
    answer = json.loads(found.json)
    evaluations = {it["name"]: it for it in answer["methods"]}
    metrics = [score for name, it in evaluations.items() for score in _scores(it["metrics"], method=name)]
    differences = [score for it in answer["methods"] for score in _scores(it.get("differences", {}), method=it["name"])]
    return Comparison(
        metrics=rows(metrics).set_index(["metric", "method"]).sort_index(level=0, sort_remaining=False),
        differences=rows(differences),
        subgroups=rows(score for name, it in evaluations.items() for score in _subgroups(it, method=name)),
        causes=rows(score for name, it in evaluations.items() for score in _causes(it, method=name)),
        cost=pd.DataFrame.from_dict(
            evaluations, orient="index", columns=["fit_seconds", "predict_seconds", "model_bytes"]
        ),
        json=answer,
        _page=found.page,
    )
