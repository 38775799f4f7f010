"""Turns the arrays and frames that a dict model gives for its tables into entries that the command reads."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._labeled import is_frame, is_series, named_columns

MOST_INLINE = 1000
"""The most values of a table that go into the text of the model. More go into a file beside it."""


def table_entry(name: str, table: Any, path: Path) -> Any:
    """Return one entry of `tables`. Its numbers may be written to path, which lies beside the model."""
    key = f"model['tables'][{name!r}]"
    if is_series(table) or is_frame(table):
        table = {"values": table}
    if not isinstance(table, Mapping):
        return table
    entry = {word: value for word, value in table.items() if value is not None}
    if isinstance(entry.get("file"), str | os.PathLike):
        return entry | {"file": str(Path(entry["file"]).absolute())}
    if "file" in entry:
        of, columns = _named(key, name, entry)
    elif "at" not in entry and (is_series(entry.get("values")) or is_frame(entry.get("values"))):
        of, columns = _indexed(key, entry.pop("values"))
    elif "at" in entry and _is_large(entry.get("values")):
        of, columns = _gridded(key, entry.pop("at"), entry.pop("values"))
    else:
        return entry | {word: _unlabeled(entry[word]) for word in ("at", "values") if word in entry}
    with path.open("wb") as file:
        np.save(file, np.column_stack(columns))
    # The file's columns go by position, so their names serve only in messages.
    return {"column": f"the value of {name}"} | entry | {"file": path.name, "of": of}


def _unlabeled(value: Any) -> Any:
    """Return pandas objects as arrays, also within a list."""
    if isinstance(value, list | tuple):
        return [_unlabeled(x) for x in value]
    return value.to_numpy() if hasattr(value, "to_numpy") else value


def _floats(key: str, what: str, values: Any) -> NDArray[np.float64]:
    try:
        if np.asarray(values).dtype.kind not in "mMc":  # NumPy would turn dates into counts of some unit
            return np.ma.filled(np.ma.asarray(_unlabeled(values), dtype=float), np.nan)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{key}: {what} must hold real numbers in a regular shape; give dates as times in the model's unit")


def _is_large(values: Any) -> bool:
    """Recognize many numbers. Expressions and ragged lists are left to the command."""
    try:
        array = np.asarray(values)
    except ValueError:
        return False
    return array.size > MOST_INLINE and array.dtype.kind in "fiub"


def _named(key: str, name: str, entry: dict[str, Any]) -> tuple[list[str], list[NDArray[np.float64]]]:
    """Read what stands in for a file: named columns, or else an array with the arguments first and the values last."""
    source, of = entry["file"], entry.get("of", ())
    of = [of] if isinstance(of, str) else list(of)
    if not of:
        raise InputError(f"{key}: name the columns that hold the arguments, as in 'of': ['spot', 'time']")
    names, given = [*of, entry.get("column", name)], named_columns(source)
    if given is None:
        rows = _floats(key, "'file'", source)
        if rows.ndim != 2 or rows.shape[1] != len(names):
            raise InputError(f"{key}: 'file' has the shape {rows.shape}, and needs a column for each of {names}")
        return of, list(rows.T)
    for column in names:
        if column not in given:
            raise InputError(f"{key}: there is no column {column!r} among {list(given)}; 'of' and 'column' name those to use")
    columns = [_floats(key, f"the column {column!r}", given[column]) for column in names]
    if len({column.shape for column in columns}) > 1:
        raise InputError(f"{key}: the columns {names} have the shapes {[column.shape for column in columns]}, and need one")
    return of, [column.ravel() for column in columns]


def _indexed(key: str, table: Any) -> tuple[list[str], list[NDArray[np.float64]]]:
    """Read values whose arguments are their labels: the levels of the index, and then those of a frame's columns."""
    values = _floats(key, "the values", table)
    of, columns = list[str](), []
    for axis, labels in enumerate(table.axes):
        for level, label in enumerate(labels.names):
            of.append(str(label) if label is not None else f"argument {len(of) + 1}")
            what = ("the index", "the column labels (for rows of points, give 'file' and 'of')")[axis]
            points = _floats(key, what, labels.get_level_values(level))
            columns.append(np.broadcast_to(points[:, None] if axis < values.ndim - 1 else points, values.shape).ravel())
    return of, [*columns, values.ravel()]


def _gridded(key: str, at: Any, values: Any) -> tuple[list[str], list[NDArray[np.float64]]]:
    """Read an array of values with the points of each of its axes."""
    grid, at = _floats(key, "'values'", values), _unlabeled(at)
    nested = not np.isscalar(at) and len(at) > 0 and np.ndim(at[0]) > 0
    axes = [_floats(key, "'at'", points) for points in (at if nested else [at])]
    if [points.shape for points in axes] != [(length,) for length in grid.shape]:
        raise InputError(f"{key}: 'values' has the shape {grid.shape}, and 'at' has {[points.size for points in axes]} points")
    if any((np.diff(points) <= 0).any() for points in axes):
        raise InputError(f"{key}: the points in 'at' must ascend")
    columns = [column.ravel() for column in (*np.meshgrid(*axes, indexing="ij"), grid)]
    return [f"argument {k + 1}" for k in range(grid.ndim)], columns
