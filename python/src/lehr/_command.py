"""Runs the lehr command: keywords become flags, and exit statuses become exceptions."""

import os
import shutil
import subprocess
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

StrPath: TypeAlias = str | os.PathLike[str]
Point: TypeAlias = Mapping[str, ArrayLike] | str
"""States by name, or text as --at takes it."""

BAD_INPUT, SHORT = 2, 3


class LehrError(Exception):
    """A job failed. The message is lehr's own."""


class InputError(LehrError, ValueError):
    """The model, a file or an option is at fault."""


class ShortfallWarning(UserWarning):
    """There is an answer, but it is not as good as was asked. The result's `short` says why too."""


class Budgets(TypedDict, total=False):
    """The keywords that every job takes."""

    at: Point | Sequence[Point] | None
    threads: int | None
    seconds: float | None


class Options(Budgets, total=False):
    """The keywords of a job that takes a problem."""

    parameters: Mapping[str, ArrayLike] | None
    tol: float | None
    memory: int | str | None


class GridOptions(Options, total=False):
    """The keywords of a job on a grid or an MDP."""

    factor: float | None
    points: int | Sequence[int] | None


class SolveOptions(GridOptions, total=False):
    """The keywords of solve and sweep."""

    tau: float | None
    gap: float | None
    mean: str | Sequence[str] | None


class Scratch:
    """A temporary folder that lasts as long as this object does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="lehr-"))
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares the folder
        shutil.rmtree(folder, ignore_errors=True)


def binary() -> str:
    """Return the path of the command: LEHR_BINARY, or else the bundled one."""
    path = os.environ.get("LEHR_BINARY") or str(Path(__file__).parent / "bin" / ("lehr.exe" if os.name == "nt" else "lehr"))
    if not os.path.isfile(path):
        raise LehrError(f"there is no lehr command at {path}; install the package with pip, or set LEHR_BINARY")
    return path


def spell(value: object) -> str:
    """Write a number, an expression or a vector as a flag takes it, without rounding."""
    if isinstance(value, str):
        return value
    plain = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None).tolist()
    if isinstance(plain, list):
        return f"[{','.join(spell(x) for x in plain)}]"
    return str(int(plain) if isinstance(plain, bool) else plain)


def several(value: Any) -> list[Any]:
    """Return the items of a keyword that takes one or many."""
    many = isinstance(value, Iterable) and not isinstance(value, str | Mapping) and getattr(value, "ndim", 1) > 0
    return list(value) if many else [value]


def flags(options: Mapping[str, Any]) -> list[str]:
    """Turn keywords into flags. None means the default, and the command refuses a name that it does not know."""
    words = []
    for name, value in options.items():
        if value is None or value is False:
            continue
        if name == "parameters":
            words += [f"--set={key}={spell(x)}" for key, x in value.items()]
        elif value is True:
            words.append(f"--{name}")
        else:
            words += [f"--{name}={_assignments(x) if isinstance(x, Mapping) else spell(x)}" for x in several(value)]
    return words


def _assignments(values: Mapping[str, object]) -> str:
    return ",".join(f"{name}={spell(x)}" for name, x in values.items())


def failure(status: int, stderr: bytes, scratch: Path | None = None) -> LehrError:
    """Return the exception for an exit status, without the name of a temporary folder in its message."""
    message = stderr.decode(errors="replace").strip().removeprefix("lehr: ")
    if scratch is not None:
        message = message.replace(f"{scratch}{os.sep}", "")
    if status == BAD_INPUT and "\ngoroutine " not in message:  # Go's runtime also exits with 2, as when memory runs out
        return InputError(message)
    return LehrError(message or f"the lehr command ended with status {status} and no message")


def run(command: str, files: Sequence[StrPath], words: Sequence[str] = (), scratch: Path | None = None) -> bytes:
    """Run one job and return its JSON. An answer that falls short is returned too, and says so itself."""
    args = [binary(), command, "--json", *words, "--", *(os.fspath(file) for file in files)]
    done = subprocess.run(args, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode not in (0, SHORT):
        raise failure(done.returncode, done.stderr, scratch)
    return done.stdout


def warn_if(short: str | None, depth: int) -> None:
    """Warn of a shortfall, at the line that is depth calls above the caller."""
    if short:
        warnings.warn(short, ShortfallWarning, stacklevel=depth + 2)
