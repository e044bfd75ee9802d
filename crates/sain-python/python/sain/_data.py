"""Hands tables to the library as Arrow, with the declarations of their columns."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from sain import _native

Names: TypeAlias = str | Sequence[str]
Path: TypeAlias = str | os.PathLike[str]
#: A pandas, polars or pyarrow table, a NumPy matrix, a list of dicts, one dict, a file's path or a repository.
Records: TypeAlias = Any
#: The key in a frame's `attrs` under which it remembers its schema.
SCHEMA = "sain.schema"


class Columns(TypedDict, total=False):
    """What the columns are. Each keyword means what the command's flag of that name does.

    `kinds` gives columns a kind of the schema file, such as ``{"ecg": "signal"}``. `na` lists the spellings of a
    missing cell, for all columns or, as a dict, for each. `schema` is a schema file's path, or its contents as a dict.
    """

    categorical: Names | None
    ignore: Names | None
    text: Names | None
    series: Names | None
    kinds: Mapping[str, str] | None
    key: str | None
    group: str | None
    na: Sequence[object] | Mapping[str, Sequence[object]] | None
    schema: Path | Mapping[str, Any] | None


class Distance(TypedDict, total=False):
    """How records are compared: the `missing` rule, the `scale` of numbers, and the criteria's `weights`."""

    missing: str | None
    scale: str | None
    weights: Mapping[str, float] | None


class Outcome(TypedDict, total=False):
    """The outcome's columns: `target` with its `task`, or `time` with `event` or `cause`, as in the command."""

    target: str | None
    task: str | None
    time: str | None
    event: str | None
    cause: str | None


class Options(Columns, Outcome, Distance, total=False):
    """All that describes a table."""


def listed(names: object) -> list[str]:
    """One value or several, as text."""
    if names is None:
        return []
    return [str(name) for name in names] if np.iterable(names) and not isinstance(names, str) else [str(names)]


def check_keywords(given: Mapping[str, object], *kinds: type) -> None:
    """Refuses a keyword that none of the typed dicts has."""
    for name in given:
        if not any(name in kind.__annotations__ for kind in kinds):
            raise TypeError(f"unexpected keyword argument {name!r}")


def metric(options: Mapping[str, Any]) -> dict[str, object]:
    """The settings of the distance that `options` names."""
    named = {name: options[name] for name in ("missing", "scale") if options.get(name) is not None}
    return named | {"weights": [[name, float(weight)] for name, weight in (options.get("weights") or {}).items()]}


def question(at: Any, positive: object = None, where: Names | None = None, *, evidence: bool = False) -> str:
    """What is wanted of each answer."""
    times = [] if at is None else np.atleast_1d(at).astype(float).tolist()
    named = None if positive is None else str(positive)
    return json.dumps({"at": times, "positive": named, "conditions": listed(where), "evidence": evidence})


def remembered(records: Records, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, with the schema that `visits` left on a frame, as the command reads one beside a file."""
    schema = records.attrs.get(SCHEMA) if isinstance(records, pd.DataFrame) else None
    if schema is None or options.get("schema") is not None:
        return dict(options)
    kept = {"columns": {name: entry for name, entry in schema.get("columns", {}).items() if name in records}}
    target = schema.get("target", {})
    if target and all(target[part] in records for part in ("column", "time", "event", "cause") if part in target):
        kept["target"] = target
    return {**options, "schema": kept}


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(str(key))} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def reading(options: Mapping[str, Any]) -> _native.Reading:
    """A reader that knows the declarations in `options`."""
    schema, na = options.get("schema"), options.get("na")
    declared = {name: listed(options.get(name)) for name in ("categorical", "ignore", "text", "series")}
    named = {name: options.get(name) for name in ("key", "group", *Outcome.__annotations__)}
    contents = dict(schema) if isinstance(schema, Mapping) else {}
    if kinds := options.get("kinds"):
        if schema is not None and not contents:
            raise ValueError("kinds= cannot be added to a schema file; declare them in it")
        columns = contents.get("columns", {})
        contents["columns"] = columns | {name: columns.get(name, {}) | {"kind": kinds[name]} for name in kinds}
    settings = {
        "schema_text": "".join(f"{part} = {_toml(entries)}\n" for part, entries in contents.items()) or None,
        "schema_path": None if schema is None or isinstance(schema, Mapping) else os.fspath(schema),
        "na": [] if isinstance(na, Mapping) else listed(na),
        "na_in": {name: listed(spellings) for name, spellings in na.items()} if isinstance(na, Mapping) else {},
    }
    return _native.Reading(json.dumps(declared | named | settings))


def _array(cells: Any) -> pa.Array:
    """One column. Arrow has no type for a cell that is a matrix, nor for words among numbers."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        if any(isinstance(cell, np.ndarray) for cell in cells):
            return pa.array([list(cell) if isinstance(cell, np.ndarray) else None for cell in cells])
        return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())


def is_matrix(records: Records) -> bool:
    """Whether the columns have no names."""
    if isinstance(records, list | tuple):
        return not (records and isinstance(records[0], Mapping))
    is_named = isinstance(records, pd.DataFrame | pd.Series | Mapping | str | os.PathLike)
    return not (is_named or hasattr(records, "__arrow_c_stream__") or hasattr(records, "_stored"))


def arrow(records: Records, names: Sequence[str] | None = None) -> pa.Table:
    """`records` as an Arrow table. A matrix's columns get `names`, or else `x0`, `x1` and so on."""
    if isinstance(records, pd.Series | Mapping):
        records = [dict(records)]
    if is_matrix(records):
        matrix = np.asarray(records)
        if matrix.ndim != 2:
            raise ValueError(f"expected a table, and got an array of {matrix.ndim} dimensions; reshape your data")
        names = names or [f"x{column}" for column in range(matrix.shape[1])]
        if len(names) != matrix.shape[1]:
            raise ValueError(f"the matrix has {matrix.shape[1]} columns, and {len(names)} are expected")
        return pa.table([_array(column) for column in np.ascontiguousarray(matrix.T)], names=list(names))
    if isinstance(records, list | tuple):
        names = list(dict.fromkeys(name for record in records for name in record))
        return pa.table({str(name): _array([record.get(name) for record in records]) for name in names})
    if isinstance(records, pd.DataFrame):
        # An index that has a name may be the patient's identifier, which must group the rows.
        named = [name for name in records.index.names if name is not None and name not in records.columns]
        frame = records.reset_index(level=named) if named else records
        return pa.table([_array(column) for _, column in frame.items()], names=[str(name) for name in frame])
    return pa.table(records)


def source(records: Records, names: Sequence[str] | None = None) -> _native.Source:
    """`records` as the library takes them."""
    if isinstance(records, str | os.PathLike):
        return _native.Source.of_path(records)
    if hasattr(records, "_stored"):
        return _native.Source.of_repository(records._stored)
    return _native.Source.of_arrow(arrow(records, names))


def with_column(table: pa.Table, name: str, cells: Any) -> tuple[pa.Table, str]:
    """`table` with one more column, and the name that it got."""
    if len(cells) != table.num_rows:
        raise ValueError(f"there are {table.num_rows} records, and {len(cells)} values of {name}")
    if name in table.column_names:
        raise ValueError(f"{name!r} is among the criteria too, and would give itself away; drop it, or give its name")
    return table.append_column(name, cells if isinstance(cells, pa.Array) else _array(cells)), name


def frame(table: pa.RecordBatch | pa.Table, whole: Sequence[str] = ()) -> pd.DataFrame:
    """A table of the library's, in which the columns `whole` are counts."""
    result: pd.DataFrame = table.to_pandas()
    return result.astype({name: "int64" for name in whole if name in result})


@lru_cache(maxsize=1000)
def _log_once(note: str) -> None:
    logging.getLogger("sain").warning("note: %s", note)


def log(notes: Sequence[str]) -> None:
    """Logs what was guessed or left out in reading. A search over parameters would repeat each note in every fold."""
    for note in notes:
        _log_once(note)
