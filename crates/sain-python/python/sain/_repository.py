"""Repositories, and their exact search."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from sain import _data, _native
from sain._data import Names, Options, Path, Records


class Found:
    """The records near each query, nearest first.

    `ids`, `distances` and `keys` have a row for each query. Where queries have different numbers of neighbours,
    as within `delta`, each is an array of arrays.
    """

    def __init__(self, hits: _native.Hits) -> None:
        self._hits = hits

    def _by_query(self, values: np.ndarray) -> np.ndarray:
        queries, width = self._hits.shape()
        if width is not None:
            return values.reshape(queries, width)
        rows = np.empty(queries, object)
        for row, part in enumerate(np.split(values, np.cumsum(self._hits.counts())[:-1])):
            rows[row] = part
        return rows

    @cached_property
    def ids(self) -> np.ndarray:
        """The records' ids, which count from 0 in the order in which they were added."""
        return self._by_query(np.frombuffer(self._hits.ids(), np.int64))

    @cached_property
    def distances(self) -> np.ndarray:
        """The distances, each in [0, 1]."""
        return self._by_query(np.frombuffer(self._hits.distances()))

    @cached_property
    def keys(self) -> np.ndarray:
        """The records' keys, as text."""
        return self._by_query(np.array(self._hits.keys(), object))

    def to_frame(self, *, shares: bool = False) -> pd.DataFrame:
        """A row for each query and neighbour, with its key and outcome, and each criterion's share if asked for."""
        return _data.frame(self._hits.table(shares), ["query", "rank", "id"]).dropna(axis=1, how="all")

    def __repr__(self) -> str:
        return repr(self.to_frame())

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(max_rows=60))


class Repository:
    """Records that can be searched exactly, and changed. Make one with `build` or `open`.

    Once it is saved or opened, every change is made in its folder, atomically.

    >>> frame = pd.DataFrame({"mrn": ["A", "B", "C"], "age": [40, 62, 80], "sex": ["f", "m", "f"]})
    >>> repository = Repository.build(frame, key="mrn")
    >>> repository.search({"age": 41, "sex": "f"}, k=1, where="age>=60").keys.tolist()
    [['C']]
    """

    def __init__(self, stored: _native.Repository) -> None:
        self._stored = stored

    @classmethod
    def build(cls, records: Records, **options: Unpack[Options]) -> Self:
        """Fits the distance on `records`, freezes it, and indexes them. An outcome is kept, but is no criterion."""
        _data.check_keywords(options, Options)
        metric = json.dumps(_data.metric(options))
        stored, notes = _native.Repository.build(
            _data.source(records), _data.reading(_data.remembered(records, options)), metric
        )
        _data.log(notes)
        return cls(stored)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Opens a repository's folder, whether Python, Rust or the command wrote it."""
        return cls(_native.Repository.open(path))

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes a folder that only its owner can read. `force` replaces a repository that is there."""
        self._stored = self._stored.save(path, force)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return f"<sain.Repository of {len(self)} records, compared on {', '.join(self.criteria)}>"

    @property
    def criteria(self) -> list[str]:
        """The columns that records are compared on."""
        return self._stored.criteria

    def search(
        self,
        queries: Records,
        k: int | None = None,
        *,
        delta: float | None = None,
        where: Names | None = None,
        weights: Mapping[str, float] | None = None,
        ties: bool = False,
    ) -> Found:
        """The `k` nearest records to each query, or those at most `delta` away. The default is the 10 nearest.

        `where` keeps to the records that meet conditions, as ``"age>=60"``. A tie goes to the lower id, unless
        `ties` keeps all that share the last place. One patient is quickest as a dict.
        """
        conditions = [] if where is None else _data.listed(where)
        search = _native.Search(k, delta, conditions, list(weights.items()) if weights else [], ties)
        if type(queries) is dict and (hits := self._stored.search_one(queries, search)):
            return Found(hits)
        names = self.criteria if _data.is_matrix(queries) else None
        return Found(self._stored.search(_data.source(queries, names), search))

    def to_frame(self, keys: Any = None) -> pd.DataFrame:
        """The records under their ids: all of them, or those that have these keys."""
        ids, table = self._stored.records(None if keys is None else _data.listed(keys))
        return _data.frame(table).set_axis(pd.Index(ids, name="id"))

    def add(self, records: Records) -> list[int]:
        """Appends records, and gives their ids. A row that is stored already under its key is refused."""
        self._stored, ids = self._stored.add(_data.source(records), False)
        return ids

    def upsert(self, records: Records) -> list[int]:
        """Gives each key the records that it has here, in place of any that it had."""
        self._stored, ids = self._stored.add(_data.source(records), True)
        return ids

    def remove(self, keys: Any = None, *, ids: Any = None) -> list[int]:
        """Erases the records that have these keys, or these ids. If one is unknown, nothing is removed."""
        if (keys is None) == (ids is None):
            raise TypeError("give either keys= or ids=")
        self._stored, removed = self._stored.remove(_data.listed(keys), [int(it) for it in _data.listed(ids)])
        return removed

    def refit(self) -> None:
        """Fits the scales anew on the present records."""
        self._stored = self._stored.refit()
