"""scikit-learn estimators over the library's recipes."""

import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from sain import _data, _native
from sain._data import Columns, Distance, Names, Path, Records
from sain._progress import watching
from sain._results import Curve, Explanation, Overview

#: The parameters of every method and step, as the library declares them: keyword, then name and help.
#: scikit-learn keeps the name `score` for a method.
PARAMETERS = {
    "criterion_score" if name == "score" else name.replace("-", "_"): (name, text)
    for name, text in _native.parameters()
}
_KEYWORDS = [*Columns.__annotations__, *Distance.__annotations__, "seed", "progress", *PARAMETERS]


def checked_source(estimator: BaseEstimator, records: Records, *, reset: bool) -> Records:
    """`records` under scikit-learn's rules: a matrix is checked, and named after the columns of the fit."""
    if sparse.issparse(records):
        raise TypeError("sparse input is not supported; pass a dense table")
    if _data.is_matrix(records):
        matrix = validate_data(estimator, records, reset=reset, dtype=None, ensure_all_finite=False)
        return _data.arrow(matrix, None if reset else list(getattr(estimator, "feature_names_in_", [])))
    if reset and hasattr(records, "columns"):
        validate_data(estimator, records, reset=True, skip_check_array=True)
    return records


class _Sain(BaseEstimator):  # type: ignore[misc]
    """What the three estimators share."""

    def __init__(self, method: str | None = None, **settings: Any) -> None:
        for name in settings.keys() - _KEYWORDS:
            raise TypeError(f"unexpected keyword argument {name!r}")
        self.method = method
        for name in _KEYWORDS:
            setattr(self, name, settings.get(name))

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        listing = "".join(f"\n    {name}: {text}." for name, (_, text) in PARAMETERS.items())
        cls.__doc__ = f"""{cls.__doc__}

    `method` is one of the command's, and `None` is the default model. `categorical`, `ignore`, `text`, `series`,
    `kinds`, `key`, `group`, `na` and `schema` declare columns. `missing`, `scale` and `weights` shape the distance.
    `seed` seeds everything random, and `progress` shows or hides the bar. The others set up a method or a step:
    {listing}
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _recipe(self) -> str:
        given = {name: value for name in PARAMETERS if (value := getattr(self, name)) is not None}
        parameters = {PARAMETERS[name][0]: np.asarray(value).tolist() for name, value in given.items()}
        seed = {} if self.seed is None else {"seed": int(self.seed)}
        return json.dumps({"method": self.method, "parameters": parameters, "metric": _data.metric(vars(self))} | seed)

    def _with_outcome(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        """The table with `y` in it, and the keywords that name it."""
        raise NotImplementedError

    def _named_outcome(self, y: Any) -> dict[str, Any] | None:
        """The keywords of an outcome that `y` gives by its columns' names."""
        raise NotImplementedError

    def _records(self, X: Records, y: Any, groups: Any = None) -> tuple[_native.Source, _native.Reading]:
        """The records with their outcome, and how to read them."""
        options, outcome = _data.remembered(X, vars(self)), self._named_outcome(y)
        if y is None:
            if not (hasattr(X, "_stored") or isinstance(X, str) or options["schema"]):
                raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        elif outcome is None:
            X, outcome = self._with_outcome(_data.arrow(X), y)
        if groups is not None:
            X, options["group"] = _data.with_column(_data.arrow(X), "groups", groups)
        return _data.source(X), _data.reading(options | (outcome or {}))

    def _outcome_names(self, y: Any) -> list[str]:
        """The names that the outcome's columns have in training, where `y` gives their values."""
        return [_name_of(y)]

    def _outside(self, test: Any, names: list[str]) -> tuple[_native.Source, _native.Reading]:
        """An outside cohort: a table that has the outcome, or records and an outcome that is to get these names."""
        if isinstance(test, tuple):
            table = _data.arrow(test[0])
            given = table.column_names
            test = self._with_outcome(table.select([]), test[1])[0].rename_columns(names[::-1])
            test = pa.table([*table.columns, *test.columns], names=[*given, *test.column_names])
        return _data.source(test), _data.reading({"key": self.key, "na": self.na})

    def fit(self, X: Records, y: Any = None, *, groups: Any = None) -> Self:
        """Learns from the records `X` as they are, with gaps, words and dates.

        `y` is the outcome, or the name of its column in `X`. Rows with one value of `groups` are one patient's;
        a column that identifies the patient does the same unasked.
        """
        source, reading = self._records(checked_source(self, X, reset=True), y, groups)
        with watching("fitting", self.progress) as progress:
            self._adopt(_native.Model.fit(source, reading, self._recipe(), progress), y)
        _data.log(self.model_.reading_notes)
        return self

    def _adopt(self, model: _native.Model, y: Any) -> None:
        self.model_, self.notes_, self.choices_ = model, model.notes, dict(model.choices)

    def _queries(self, X: Records) -> _native.Queries:
        check_is_fitted(self)
        return self.model_.read(_data.source(checked_source(self, X, reset=False)), self.key)

    def answers(self, X: Records, *, at: Any = None, where: Names | None = None) -> pd.DataFrame:
        """A row for each patient: the answer with its intervals, its support, and any flags or reason to abstain.

        `at` gives the times of survival. `where` takes neighbours only from records that meet it, as ``"age>=60"``.
        """
        return _stacked(self._queries(X).tables(_data.question(at, None, where)))

    def explain(
        self,
        X: Records,
        *,
        at: Any = None,
        positive: object = None,
        where: Names | None = None,
        time_unit: str | None = None,
    ) -> Explanation:
        """The criteria and neighbours behind each answer, as data frames that add up to its score."""
        queries, question = self._queries(X), _data.question(at, positive, where, evidence=True)
        lines = [json.loads(line) for line in queries.json(question)]
        return Explanation.of(_stacked(queries.tables(question)), lines, lambda: queries.page(question, time_unit))

    def overview(self, *, at: float | None = None) -> Overview:
        """What the model learned. For survival, `at` is the time that the effects are for."""
        check_is_fitted(self)
        model = self.model_
        return Overview.of(json.loads(model.learned(at)), lambda: model.learned_page(at))

    def save(self, path: Path) -> None:
        """Writes a model file, which `sain.load` and the command open. It may hold the training records."""
        check_is_fitted(self)
        self.model_.save(path)


_Sain.__init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
        inspect.Parameter("method", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None),
        *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in _KEYWORDS),
    ]
)


def _stacked(parts: list[pa.RecordBatch]) -> pd.DataFrame:
    return _data.frame(pa.Table.from_batches(parts), ["query"]).dropna(axis=1, how="all")


def _name_of(y: Any) -> str:
    return name if isinstance(name := getattr(y, "name", None), str) and name else "outcome"


def _values_of(y: Any) -> np.ndarray:
    """A pandas outcome may have gaps, whose rows are left out. In an array they are an error, as in scikit-learn."""
    values: np.ndarray = column_or_1d(y, warn=True)
    if values.dtype.kind == "f" and not isinstance(y, pd.Series) and not np.isfinite(values).all():
        raise ValueError("Input y contains NaN or infinity; leave those rows out")
    return values


class SainClassifier(ClassifierMixin, _Sain):  # type: ignore[misc]
    """Predicts a class, such as a diagnosis, with a probability and an interval for each.

    >>> frame = pd.DataFrame({"age": [41, None, 69, 75], "sex": ["f", "m", "f", "f"]})
    >>> model = SainClassifier("delta", k=2).fit(frame, ["no", "no", "yes", "yes"])
    >>> model.predict({"age": 72, "sex": "f"}).tolist()
    ['yes']
    """

    def _named_outcome(self, y: Any) -> dict[str, Any] | None:
        return {"target": y, "task": "classification"} if isinstance(y, str) else None

    def _with_outcome(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        values = _values_of(y)
        known = ~pd.isna(values)
        check_classification_targets(values[known])
        table, name = _data.with_column(table, _name_of(y), pa.array(values.astype(str), mask=~known))
        return table, {"target": name, "task": "classification"}

    def _adopt(self, model: _native.Model, y: Any) -> None:
        super()._adopt(model, y)
        classes = np.array(model.classes)
        if y is not None and not isinstance(y, str):
            values = np.asarray(y).ravel()
            distinct = np.unique(values[~pd.isna(values)])
            classes = distinct[model.spellings(distinct.astype(str).tolist())]
        self._order = np.argsort(classes, kind="stable")
        self.classes_ = classes[self._order]

    def predict_proba(self, X: Records) -> np.ndarray:
        """The probability of each of `classes_`. A patient for whom the model abstains gets NaN."""
        probabilities = np.frombuffer(self._queries(X).numbers()).reshape(-1, len(self.classes_))
        return probabilities[:, self._order]

    def predict(self, X: Records) -> np.ndarray:
        """The likeliest class, or `None` where the model abstains."""
        probabilities = self.predict_proba(X)
        labels: np.ndarray = self.classes_[probabilities.argmax(axis=1)]
        abstained = np.isnan(probabilities[:, 0])
        return np.where(abstained, np.array(None), labels) if abstained.any() else labels


class SainRegressor(RegressorMixin, _Sain):  # type: ignore[misc]
    """Predicts a number. `answers` gives its interval.

    >>> SainRegressor("delta", k=2).fit([[1.0], [2.0], [9.0]], [10, 14, 50]).predict([[1.2]]).tolist()
    [12.0]
    """

    def _named_outcome(self, y: Any) -> dict[str, Any] | None:
        return {"target": y, "task": "regression"} if isinstance(y, str) else None

    def _with_outcome(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        table, name = _data.with_column(table, _name_of(y), _values_of(y))
        return table, {"target": name, "task": "regression"}

    def predict(self, X: Records) -> np.ndarray:
        """The predicted value, or NaN where the model abstains."""
        return np.frombuffer(self._queries(X).numbers())


class SainSurvival(_Sain):
    """Predicts the time to an event, which may be censored, and may have competing causes.

    `y` is scikit-survival's array of event and time, in which whole numbers above 1 are causes. It may also be
    a dict that names columns of `X`: ``{"time": "days", "event": "status=Dead"}``, or the same with ``"cause"``.

    >>> frame = pd.DataFrame({"age": [60, 62, 64, 66], "days": [9, 5, 7, 3], "died": [0, 1, 0, 1]})
    >>> model = SainSurvival("delta", k=4).fit(frame, {"time": "days", "event": "died"})
    >>> model.predict_survival_function({"age": 63})[0]([4, 6, 99]).tolist()
    [0.75, 0.5, nan]
    """

    def _named_outcome(self, y: Any) -> dict[str, Any] | None:
        if not isinstance(y, Mapping):
            return None
        _data.check_keywords(y, _data.Outcome)
        return dict(y)

    def _with_outcome(self, table: pa.Table, y: Any) -> tuple[pa.Table, dict[str, Any]]:
        fields: Sequence[str] = getattr(getattr(y, "dtype", None), "names", None) or ()
        if len(fields) != 2:
            raise ValueError("y must be a structured array of event and time, or a dict that names their columns")
        codes = y[fields[0]].astype(int)
        table, event = _data.with_column(table, fields[0], codes)
        table, time = _data.with_column(table, fields[1], y[fields[1]].astype(float))
        has_causes = codes.max(initial=0) > 1
        return table, {"time": time} | ({"cause": event} if has_causes else {"event": f"{event}=1"})

    def _adopt(self, model: _native.Model, y: Any) -> None:
        super()._adopt(model, y)
        self.causes_ = model.causes

    def _outcome_names(self, y: Any) -> list[str]:
        return list(getattr(getattr(y, "dtype", None), "names", None) or ("event", "time"))[::-1]

    def predict(self, X: Records) -> np.ndarray:
        """A risk score that is higher for an earlier event: the negative of the expected time."""
        return -np.frombuffer(self._queries(X).numbers())

    def _curves(self, X: Records, cause: object, start: float) -> np.ndarray:
        found = self._queries(X).curves(None if cause is None else str(cause))
        curves = np.empty(len(found), object)
        curves[:] = [Curve(np.frombuffer(x), np.frombuffer(y), start, end) for x, y, end in found]
        return curves

    def predict_survival_function(self, X: Records) -> np.ndarray:
        """Each patient's `P(T > t)`, as a function of time."""
        return self._curves(X, None, 1.0)

    def predict_cumulative_incidence(self, X: Records, cause: object) -> np.ndarray:
        """Each patient's chance of an event of this cause by each time, as a function of time."""
        return self._curves(X, cause, 0.0)

    def score(self, X: Records, y: Any) -> float:
        """Harrell's C, as `sain.evaluate` gives it, up to the latest horizon that these records allow."""
        check_is_fitted(self)
        return self.model_.concordance(*self._records(checked_source(self, X, reset=False), y))


def load(path: Path) -> SainClassifier | SainRegressor | SainSurvival:
    """Opens a model file, from Python, Rust or the command, as a fitted estimator."""
    model = _native.Model.open(path)
    estimator = {"classification": SainClassifier, "regression": SainRegressor, "survival": SainSurvival}[model.task]()
    estimator._adopt(model, None)
    return estimator
