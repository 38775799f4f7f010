"""What all results share: a file that lehr wrote, its summary, and ways to show it."""

import contextlib
import html
import json
import os
import shutil
import stat
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._command import Scratch, StrPath, run
from ._errors import InputError
from ._messages import reword

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Sequence[Mapping[str, object]]

FORMAT = 3
MOST_ROWS = 12
COPY_BYTES = 1 << 20


class Shown:
    """An answer that prints as a few facts and a table, as text and in a notebook."""

    summary: dict[str, Any]
    """The object that the command prints with --json."""

    @property
    def short(self) -> str | None:
        """Why the answer is not as good as was asked, or None."""
        return reword(self.summary.get("short") or "") or None

    @property
    def reason(self) -> str | None:
        """The kind of shortfall, such as "time" or "memory", or None."""
        return self.summary.get("reason")

    @property
    def seconds(self) -> float:
        """The time taken, without reading and writing files."""
        return float(self.summary["seconds"])

    def _title(self) -> str:
        return f"lehr.{type(self).__name__}"

    def _facts(self) -> dict[str, object]:
        facts = {key: self.summary.get(key) for key in ("error", "gap", "tau", "points", "seconds")}
        return {key: value for key, value in {**facts, "short": self.short}.items() if value}

    def _rows(self) -> Rows:
        return []

    def _tables(self) -> list[list[list[str]]]:
        rows, facts = self._rows(), self._facts()
        names = list(dict.fromkeys(name for row in rows[:MOST_ROWS] for name in row))
        table = [names, *([_cell(row.get(name)) for name in names] for row in rows[:MOST_ROWS])] if rows else []
        if len(rows) > MOST_ROWS:
            facts["rows"] = f"{len(rows)}, of which {MOST_ROWS} are shown"
        return [table, [[name, _cell(value)] for name, value in facts.items()]]

    def __repr__(self) -> str:
        parts = [self._title()]
        for table in filter(None, self._tables()):
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            parts.append("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        def line(cells: Sequence[str], heads: int) -> str:
            tags = ["th" if k < heads else "td" for k in range(len(cells))]
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for tag, cell in zip(tags, cells, strict=True)) + "</tr>"
            )

        table, facts = self._tables()
        bodies = ["".join(line(row, 0 if k else len(row)) for k, row in enumerate(table)), "".join(line(row, 1) for row in facts)]
        tables = "".join(f"<table>{body}</table>" for body in bodies if body)
        # The classes keep MathJax from reading a pair of dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(self._title())}</b>{tables}</div>'


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "[" + ", ".join([*map(_cell, value[:4]), *["..."] * (len(value) > 4)]) + "]"
    return "-" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)


def _infinite(value: Any, sign: Any) -> Any:
    """Replace each null in a number, a list or a dict with infinity, of its counterpart's sign or else positive."""
    if isinstance(value, dict):
        return {name: _infinite(x, (sign or {}).get(name)) for name, x in value.items()}
    if isinstance(value, list):
        return [_infinite(x, sign and sign[k]) for k, x in enumerate(value)]
    return (sign or 1) * np.inf if value is None else value


def number(probe: Mapping[str, Any], name: str) -> Any:
    """Return a field of a probe. JSON has no infinity, so one is null there, with its sign under "signs"."""
    signs = probe.get("signs", {})
    return _infinite(probe[name], signs.get(name)) if name in probe and name in (*signs, "action_error") else probe.get(name)


def decoded(probes: Sequence[Mapping[str, Any]] | None) -> list[dict[str, Any]]:
    """Return probes with their infinite numbers."""
    return [{name: number(probe, name) for name in probe} for probe in probes or ()]


def probe_row(probe: Mapping[str, Any], *numbers: str) -> dict[str, object]:
    """Return a probe's point, some of its numbers, its derivatives and its action."""
    row = {name + "_" * (name in probe["at"] or name in probe.get("action", {})): number(probe, name) for name in numbers}
    slopes = {f"d/d({name})": x for name, x in probe.get("derivatives", {}).items()}
    return {**probe["at"], **row, **slopes, **(number(probe, "action") or {})}


class Arrays(Mapping[str, Array]):
    """The arrays of a result file, which are read when first asked for. They are read-only."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch, self.path = scratch, scratch.path / "result.npz"
        self._read: dict[str, Array] = {}
        with zipfile.ZipFile(self.path) as archive:
            self._names = [name.removesuffix(".npy") for name in archive.namelist()]

    def __getitem__(self, name: str) -> Array:
        if name not in self._read:
            if name not in self._names:
                raise KeyError(name)
            try:
                with zipfile.ZipFile(self.path) as archive, archive.open(f"{name}.npy") as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
            except (zipfile.BadZipFile, ValueError, EOFError) as error:
                raise InputError(f"the result is damaged: cannot read the array {name!r}: {error}") from None
            array.flags.writeable = False
            self._read[name] = array
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Any:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Arrays.of_bytes, (self.path.read_bytes(),)

    @classmethod
    def of_bytes(cls, content: bytes) -> Self:
        """Return the arrays of a file with this content."""
        scratch = Scratch()
        (scratch.path / "result.npz").write_bytes(content)
        return cls(scratch)

    def under(self, prefix: str) -> dict[str, Array]:
        """Return the arrays whose names start with prefix, under the rest of their names."""
        return {name.removeprefix(prefix): self[name] for name in self if name.startswith(prefix)}

    def decode(self, name: str) -> Any:
        """Return the JSON in an array."""
        return json.loads(str(self[name]))


class Result(Shown):
    """The result of a job. It lives in a temporary file until you `save` it, and it can be pickled."""

    def __init__(self, arrays: Arrays, summary: str = "summary") -> None:
        self.arrays = arrays
        """Every array of the result's file, by name."""
        self.summary = arrays.decode(summary)

    @cached_property
    def model(self) -> dict[str, Any] | None:
        """The model as a dict, before any overrides of its parameters, or None for an MDP."""
        import tomli

        return tomli.loads(str(self.arrays["model"]).removeprefix("\ufeff")) if "model" in self.arrays else None

    def _title(self) -> str:
        title = (self.model or {}).get("title")
        return f"{super()._title()}: {title}" if title else super()._title()

    def save(self, path: StrPath) -> None:
        """Write a .npz file that `load` and the command read, or a .html report. A failure leaves an older file as it was."""
        if Path(path).suffix.lower() == ".html":
            self.report(path)
            return
        if Path(path).suffix.lower() != ".npz":
            raise InputError(f"{path}: a result is saved as .npz or .html; for a table, use to_xarray().to_dataframe()")
        try:
            _replace(Path(os.path.realpath(path)), self.arrays.path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def report(self, path: StrPath) -> Path:
        """Write one HTML page of plots that opens offline, and return its path."""
        run("report", [self.arrays.path], [f"--output={os.fspath(path)}"])
        return Path(path)


def _replace(target: Path, source: Path) -> None:
    """Copy source over target in one step. An older target passes on its permissions and its group."""
    old = target.stat() if target.exists() else None
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    temporary = target.with_name(f".lehr-{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, how: os.open(name, how, mode)) as file, source.open("rb") as content:
            if old:
                with contextlib.suppress(AttributeError, OSError):  # Windows has no groups, and a user may not be in this one
                    os.chown(temporary, -1, old.st_gid)
                with contextlib.suppress(OSError):  # the umask may have narrowed them, and some file systems have none
                    temporary.chmod(mode)
            shutil.copyfileobj(content, file, COPY_BYTES)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
