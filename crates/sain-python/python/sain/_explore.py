"""Visits, matching, treatments, markers and clusters."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from sain import _data, _native
from sain._data import Names, Options, Records
from sain._progress import Progress, watching
from sain._results import Result, rows


def _arguments(
    records: Records, options: Mapping[str, Any], **keywords: object
) -> tuple[_native.Source, _native.Reading, str]:
    _data.check_keywords(options, Options)
    return (
        _data.source(records),
        _data.reading(_data.remembered(records, options)),
        json.dumps(keywords | {"metric": _data.metric(options)}),
    )


def _json(finding: _native.Finding) -> Any:
    _data.log(finding.notes)
    return json.loads(finding.json)


def visits(
    events: Records,
    *,
    when: str,
    as_of: object,
    variable: str | None = None,
    value: Names | None = None,
    patients: Records = None,
    window: float | None = None,
    keep: Names | None = None,
    undated: bool = False,
    like: Any = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """One record for each patient, from the dated rows that were known at `as_of`, as `sain visits` gives.

    `key` names the patient and `when` the time. Rows are wide, or have a `variable` and its `value`. `as_of` is
    a number, a date or a column of `patients`. `window` keeps to that much time before it. For a new patient, `like`
    is the fitted estimator whose criteria the record must have. The frame remembers its key and outcome.

    >>> events = pd.DataFrame({"mrn": ["A", "A", "A"], "day": [0, 10, 99], "cd4": [400, 300, 50]})
    >>> visits(events, key="mrn", when="day", as_of=30)["cd4_last"].tolist()
    [300.0]
    """
    if not (key := options.get("key")):
        raise TypeError("name the patient with key=")
    keywords = {"when": when, "as_of": str(as_of), "variable": variable, "window": window, "undated": undated}
    table, notes, schema = _native.visits(
        *_arguments(events, options, value=_data.listed(value), keep=_data.listed(keep), **keywords, key=key),
        None if patients is None else _data.source(patients),
        None if like is None else like.model_,
    )
    _data.log(notes)
    records = _data.frame(table)
    records.attrs[_data.SCHEMA] = tomllib.loads(schema)
    return records


@dataclass(repr=False, kw_only=True)
class Matched(Result):
    """The matched `rows`, with a column `pair`, and the `balance` of each criterion before and after."""

    rows: pd.DataFrame
    balance: pd.DataFrame


def match(
    records: Records,
    treated: str,
    *,
    k: int | None = None,
    caliper: float | None = None,
    exact: Names | None = None,
    seed: int | None = None,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Matched:
    """Gives each treated patient up to `k` like controls, each used once. `treated` is a condition, as ``"arm=A"``.

    A control is at most `caliper` away, and agrees in the `exact` columns. Name the outcome, or it is matched on.

    >>> frame = pd.DataFrame({"arm": ["A", "B", "B"], "age": [60, 30, 62]})
    >>> match(frame, "arm=A").rows["age"].tolist()
    [60.0, 62.0]
    """
    arguments = _arguments(
        records, options, treated=treated, k=k, caliper=caliper, exact=_data.listed(exact), seed=seed
    )
    with watching("matching", progress) as watcher:
        found = _native.match_controls(*arguments, watcher)
    answer = _json(found)
    balance = pd.json_normalize(answer["balance"], sep="_")
    return Matched(rows=_data.frame(found.table(), ["pair"]), balance=balance, json=answer, _page=found.page)


@dataclass(repr=False, kw_only=True)
class ByTreatment(Result):
    """`arms` has a row for each patient and treatment, with its difference from the first. This is no trial."""

    arms: pd.DataFrame


def by_treatment(
    records: Records,
    patients: Records,
    by: str,
    *,
    reference: object = None,
    k: int | None = None,
    delta: float | None = None,
    at: Any = None,
    level: float | None = None,
    time_unit: str | None = None,
    **options: Unpack[Options],
) -> ByTreatment:
    """What happened to each patient's nearest records under each value of the column `by`.

    >>> frame = pd.DataFrame({"age": [60, 61, 62, 63], "drug": ["a", "b", "a", "b"], "stay": [9, 4, 11, 6]})
    >>> by_treatment(frame, {"age": 61}, "drug", delta=1, target="stay", task="regression").arms["value"].tolist()
    [10.0, 5.0]
    """
    parameters = {name: value for name, value in {"k": k, "delta": delta, "level": level}.items() if value is not None}
    named = None if reference is None else str(reference)
    found = _native.by_treatment(
        *_arguments(records, options, by=by, reference=named, time_unit=time_unit),
        _data.source(patients),
        json.dumps({"parameters": parameters, "metric": _data.metric(options)}),
        _data.question(at),
    )
    arms = _data.frame(found.table(), ["query"]).dropna(axis=1, how="all")
    return ByTreatment(arms=arms, json=_json(found), _page=found.page)


@dataclass(repr=False, kw_only=True)
class Markers(Result):
    """The criteria ranked by distance from the `exemplar`, and by how well they tell outcomes apart: `supervised`."""

    exemplar: pd.DataFrame
    supervised: pd.DataFrame


def markers(
    records: Records,
    *,
    low: Names | None = None,
    high: Names | None = None,
    exemplar: Records = None,
    **options: Unpack[Options],
) -> Markers:
    """Ranks the criteria. `low` and `high` say what is desirable, or `exemplar` gives records; an outcome may be named.

    >>> frame = pd.DataFrame({"ldl": [2, 6, 6], "hdl": [1, 2, 2]})
    >>> markers(frame, low="ldl", high="hdl").exemplar["criterion"].tolist()
    ['ldl', 'hdl']
    """
    arguments = _arguments(records, options, low=_data.listed(low), high=_data.listed(high))
    found = _native.markers(*arguments, None if exemplar is None else _data.source(exemplar))
    answer = _json(found)
    ranking = rows((answer["exemplar"] or {}).get("ranking", []))
    return Markers(exemplar=ranking, supervised=rows(answer["supervised"] or []), json=answer, _page=found.page)


@dataclass(repr=False, kw_only=True)
class Clusters(Result):
    """`labels` has each record's cluster, or -1 for none, and `clusters` says what sets each apart."""

    labels: np.ndarray
    clusters: pd.DataFrame


def cluster(
    records: Records,
    method: Literal["k-medoids", "density"] | None = None,
    *,
    k: int | None = None,
    delta: float | None = None,
    seed: int | None = None,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Clusters:
    """Divides the records into `k` clusters, or into dense regions of radius `delta`. What is not given is chosen.

    >>> labels = cluster(pd.DataFrame({"age": [20, 21, 80, 82]}), k=2).labels
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """
    if method not in (None, "k-medoids", "density"):
        raise ValueError(f"method= is {method!r}, but must be 'k-medoids' or 'density'")
    is_density = method == "density" or (method is None and delta is not None)
    with watching("clustering", progress) as watcher:
        found = _native.cluster(
            *_arguments(records, options, is_density=is_density, k=k, delta=delta, seed=seed), watcher
        )
    answer = _json(found)
    labels = np.array([-1 if label is None else label for label in answer["assignments"]])
    return Clusters(labels=labels, clusters=rows(answer["clusters"]), json=answer, _page=found.page)
