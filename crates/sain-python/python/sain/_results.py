"""Results, which hold data frames and show themselves in a notebook."""

import html
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sain import _native
from sain._data import Path


@dataclass(repr=False, kw_only=True)
class Result:
    """Something that has a report. `json` is what the command prints with ``--format json``."""

    json: Any
    _page: Callable[[], _native.Page] = field(compare=False)

    def report(self, path: Path) -> None:
        """Writes the report: one HTML file that needs no network, and that only its owner can read."""
        self._page().save(path)

    def _repr_html_(self) -> str:
        page = html.escape(str(self._page()))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:40em;border:0"></iframe>'

    def __repr__(self) -> str:
        frames = ((name, value) for name, value in vars(self).items() if isinstance(value, pd.DataFrame))
        return "\n\n".join(f"{name}\n{value}" for name, value in frames if not value.empty)


def rows(entries: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each entry, in which an `interval` becomes `low` and `high`."""
    flat = []
    for entry in entries:
        row = {name: value for name, value in entry.items() if name != "interval"}
        if "interval" in entry:
            row["low"], row["high"] = entry["interval"]
        flat.append(row)
    return pd.DataFrame(flat)


@dataclass(repr=False, kw_only=True)
class Explanation(Result):
    """Why each patient got their answer.

    For each query, `base` in `answers`, plus its contributions in `criteria` and in `neighbours`, equals `score`.
    """

    answers: pd.DataFrame
    criteria: pd.DataFrame
    neighbours: pd.DataFrame

    @classmethod
    def of(cls, answers: pd.DataFrame, lines: list[dict[str, Any]], page: Callable[[], _native.Page]) -> "Explanation":
        """From the library's answers, as a table and as JSON."""
        explained = [line.get("explanation", {}) for line in lines]
        totals = pd.DataFrame(explained, columns=["scale", "class", "time", "base", "score"]).dropna(axis=1, how="all")
        criteria, neighbours = [], []
        for line, explanation in zip(lines, explained, strict=True):
            query = {"query": line["query"]}
            criteria += [query | criterion for criterion in explanation.get("criteria", [])]
            added = {neighbour["id"]: neighbour["contribution"] for neighbour in explanation.get("neighbours", [])}
            for neighbour in line.get("neighbours", []):
                shown = {name: value for name, value in neighbour.items() if name != "shares"}
                neighbours.append(query | shown | {"contribution": added.get(neighbour["id"], np.nan)})
        answers = answers.drop(columns=["reasons", "neighbours"], errors="ignore").join(totals)
        return cls(answers=answers, criteria=rows(criteria), neighbours=rows(neighbours), json=lines, _page=page)


@dataclass(repr=False, kw_only=True)
class Overview(Result):
    """What a model learned: each criterion's importance and shape, and a linear model's coefficients."""

    importance: pd.DataFrame
    shapes: pd.DataFrame
    pairs: pd.DataFrame
    distance: pd.DataFrame
    coefficients: pd.DataFrame
    equations: list[str]

    @classmethod
    def of(cls, learned: dict[str, Any], page: Callable[[], _native.Page]) -> "Overview":
        """From the library's JSON."""
        named = [({key: it[key] for key in ("name", "class") if key in it}, it) for it in learned["criteria"]]
        return cls(
            importance=rows(name | {"importance": it["importance"]} for name, it in named),
            shapes=rows(name | point for name, it in named for point in it["shape"]),
            pairs=rows(learned["pairs"]),
            distance=rows(learned["distance"]),
            coefficients=rows(learned["coefficients"]),
            equations=learned["equations"],
            json=learned,
            _page=page,
        )


@dataclass(frozen=True)
class Curve:
    """A step function of time, like scikit-survival's: `y[i]` holds from `x[i]` on. Past follow-up it is NaN."""

    x: np.ndarray
    y: np.ndarray
    start: float
    follow_up: float

    def __call__(self, times: Any) -> Any:
        """The value at each of `times`."""
        values = np.concatenate([[self.start], self.y])[np.searchsorted(self.x, times, side="right")]
        return np.where(np.asarray(times) <= self.follow_up, values, np.nan)[()]
