"""One solve for each combination of parameters, here or on an executor."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._answers import STOPS
from ._command import Scratch, StrPath, SweepOptions, flags, run, several, spell
from ._errors import InputError, warn_if
from ._messages import reword
from ._problem import Problem, problem_file
from ._result import Array, Arrays, Result, Rows, probe_row

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

HEADINGS = {"mean_": "mean({})", "derivative_": "d/d({})"}
MOST_SHARDS = 256
MOST_TRAFFIC = 1 << 28  # bytes: each shard takes a copy of the problem there and back


class Sweep(Result):
    """A table with a row for each combination, in which the last parameter varies fastest.

    Its columns are the parameters, "value", any "relative", "d/d(NAME)", the actions, the unknowns, "mean(EXPR)", the
    statistics, "error", "gap", "status" and "message". With several probes, "value", the derivatives and the actions have a
    second axis. A combination that failed has NaN and a message.
    """

    @property
    def runs(self) -> list[dict[str, Any]]:
        """For each combination, a dict with "set" and the fields of a solution's summary."""
        return [
            entry | {key: reword(entry[key]) for key in ("short", "failure") if entry.get(key)}
            for entry in self.summary["runs"] or ()
        ]

    @cached_property
    def _columns(self) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        # Our own names come first, so that a parameter called "value" is "value_" and cannot be taken for the answer.
        for prefix in ("", "set_", "derivative_", "action_", "equilibrium_", "mean_", "stat_"):
            own = ("value", "relative", *STOPS, "error", "gap", "status", "message")
            found = self.arrays.under(prefix) if prefix else {name: self.arrays[name] for name in own if name in self.arrays}
            for name, array in found.items():
                table = array.reshape(len(self), array.shape[-1])
                at_probes = prefix in ("action_", "derivative_") or (not prefix and name in ("value", "relative", *STOPS))
                by_probe, key = table.shape[1] > 1 and at_probes, HEADINGS.get(prefix, "{}").format(name)
                columns[key + "_" * (key in columns)] = table if by_probe else table[:, 0]
        if "message" in columns:
            columns["message"] = np.array([text and reword(text) for text in columns["message"].tolist()], dtype=str)
        return columns

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            hint = "; a sweep keeps values only at the points of `at`" * (name == "value")
            raise KeyError(f"there is no column {name}, only {', '.join(self)}{hint}")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self.summary["runs"] or ())

    def keys(self) -> list[str]:
        """Return the names of the columns, so that dict(table) works."""
        return list(self)

    def to_xarray(self) -> "xarray.Dataset":
        """Return the columns with a dimension for each parameter, and `probe` if there are several."""
        import xarray

        axes = self._axes()
        taken = {name for name in self if name.removesuffix("_") in axes and f"{name}_" not in self._columns}
        variables = {name + "_" * (name in axes): self._shaped(name) for name in self if name not in taken}
        return xarray.Dataset({name: ([*axes, "probe"][: x.ndim], x) for name, x in variables.items()}, axes)

    def _axes(self) -> dict[str, Array]:
        axes = {}
        for axis in self.summary["vary"]:
            try:
                axes[axis["name"]] = np.array(axis["values"], dtype=float)
            except ValueError:
                axes[axis["name"]] = np.array(axis["values"])
        return axes

    def _shaped(self, name: str) -> Array:
        """Return a column with an axis for each parameter, and gaps for combinations that have no run."""
        column, shape = self[name], [len(axis["values"]) for axis in self.summary["vary"]]
        whole = np.full((math.prod(shape), *column.shape[1:]), "" if column.dtype.kind == "U" else np.nan, column.dtype)
        whole[[entry["index"] for entry in self.runs]] = column
        return whole.reshape(*shape, *column.shape[1:])

    def plot(self, column: str = "value", probe: int = 0) -> "Figure":
        """Draw a column against one or two parameters."""
        from . import _plot

        shaped = self._shaped(column)
        return _plot.maps(self._axes(), {column: shaped[..., probe] if self[column].ndim > 1 else shaped})

    def save(self, path: StrPath) -> None:
        """Write a .npz file that `load` reads, a .csv table, or a .html report."""
        if Path(path).suffix.lower() == ".csv":
            run("merge", [self.arrays.path], [f"--output={os.fspath(path)}"])
        else:
            super().save(path)

    def _rows(self) -> Rows:
        rows = []
        for entry in self.runs:
            varied = {axis["name"]: entry["set"][axis["name"]] for axis in self.summary["vary"]}
            means = {f"mean({name})": mean for name, mean in entry.get("means", {}).items()}
            figures = {**entry.get("equilibrium", {}), **means, **entry.get("stats", {})}
            probes = [probe_row(probe, "value", *["relative"] * ("relative" in probe)) for probe in entry["probes"] or ()]
            for row in probes or [{}]:
                rows.append({**varied, **row, **figures, "error": entry["error"], "status": entry["status"]})
        return rows


def sweep(
    problem: Problem,
    vary: Mapping[str, ArrayLike],
    *,
    executor: Executor | None = None,
    shards: int | None = None,
    journal: StrPath | None = None,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """Solve for each combination of the values in `vary`: parameters, "tau", or an MDP's "factor".

    Without an executor it uses every core, and with a `journal` file it resumes where an interrupted call stopped.
    An executor gets `shards` tasks, each on one thread by default. Its workers need this package, and no shared files.
    """
    if len(vary) == 0:
        raise InputError('a sweep needs something to vary, as in {"sigma": [0.1, 0.2]}')
    scratch = Scratch()
    file, axes = problem_file(problem, scratch.path), {name: several(values) for name, values in vary.items()}
    words = [f"--vary={name}={','.join(map(spell, values))}" for name, values in axes.items()]
    lost = ""
    if executor is None:
        words += flags({**options, "journal": journal and os.fspath(journal)})
        table = Sweep(_saved("sweep", [file], words))
    elif journal is not None:
        raise InputError("a journal is for a sweep on this machine; an executor's scheduler repeats the tasks that it loses")
    else:
        content, size = file.read_bytes(), math.prod(map(len, axes.values()))
        count = max(1, min(size, shards or min(MOST_SHARDS, max(4, MOST_TRAFFIC // (len(content) + 1)))))
        files, lost = _spread(executor, count, (file.name, content, words + flags({"threads": 1, **options})), scratch.path)
        table = Sweep(_saved("merge", files, []))
    warn_if(table.short and table.short + lost, table.reason, depth=1)
    return table


def _saved(command: str, files: Sequence[StrPath], words: Sequence[str], folder: Path | None = None) -> Arrays:
    output = Scratch()
    run(command, files, [*words, f"--output={output.path / 'result.npz'}"], folder)
    return Arrays(output)


def _spread(executor: Executor, count: int, job: tuple[str, bytes, list[str]], folder: Path) -> tuple[list[Path], str]:
    """Return the files of the shards that came back, and a line on why any did not."""
    futures = [executor.submit(solve_shard, *job, f"{k + 1}/{count}") for k in range(count)]
    files: list[Path] = []
    errors: list[Exception] = []
    try:
        for future in as_completed(futures):
            try:
                content = future.result()
            except InputError:
                raise
            except Exception as error:  # a lost worker must not cost the other shards
                errors.append(error)
                continue
            files.append(folder / f"{len(files)}.shard.npz")
            files[-1].write_bytes(content)
    finally:
        for future in futures:
            future.cancel()
    if not files:
        raise errors[0]
    return files, f"\n{len(errors)} of {count} tasks were lost, first to {errors[0]!r}" if errors else ""


def solve_shard(name: str, content: bytes, words: list[str], shard: str) -> bytes:
    """Solve one share of a sweep on a worker, and return its file."""
    scratch = Scratch()
    (scratch.path / name).write_bytes(content)
    arrays = _saved("sweep", [name], [*words, f"--shard={shard}"], scratch.path)  # so that messages name the file alone
    return arrays.path.read_bytes()
