"""Runs the lehr command: keywords become flags, and failures become exceptions."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from ._errors import InputError, LehrError
from ._labeled import points_of
from ._messages import reword

StrPath: TypeAlias = str | os.PathLike[str]
Point: TypeAlias = Mapping[str, ArrayLike] | str
"""States by name, or text as --at takes it."""

SHORT = 3
"""The exit status of an answer that falls short."""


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


Entropy: TypeAlias = Literal["relative", "shannon"]


class OptimumOptions(GridOptions, total=False):
    """The keywords of a job that finds the optimum: solve, sweep and compare."""

    average: bool | None
    horizon: int | None
    time: float | None
    tau: float | None
    entropy: Entropy | None
    gap: float | None


class SweepOptions(OptimumOptions, total=False):
    """The keywords of sweep."""

    mean: str | Sequence[str] | None
    stat: str | Sequence[str] | None
    derivative: str | Sequence[str] | None


class SolveOptions(SweepOptions, total=False):
    """The keywords of solve."""

    law: bool | None


class Scratch:
    """A temporary folder that lasts as long as this object does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="lehr-", suffix=".scratch"))  # `reword` knows this name
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares the folder
        shutil.rmtree(folder, ignore_errors=True)


def binary() -> str:
    """Return the path of the command: LEHR_BINARY, or else the bundled one."""
    path = os.environ.get("LEHR_BINARY") or str(Path(__file__).parent / "bin" / ("lehr.exe" if os.name == "nt" else "lehr"))
    if not os.path.isfile(path):
        raise LehrError(f"there is no lehr command at {path}; install the package with pip, or set LEHR_BINARY")
    return os.path.abspath(path)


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
        if isinstance(value, np.bool_):
            value = bool(value)
        if value is None or value is False:
            continue
        if name == "at":
            value = points_of(value)
        if name == "parameters":
            words += [f"--set={key}={spell(x)}" for key, x in value.items()]
        elif value is True:
            words.append(f"--{name}")
        else:
            words += [f"--{name}={_assignments(x) if isinstance(x, Mapping) else spell(x)}" for x in several(value)]
    return words


def _assignments(values: Mapping[str, object]) -> str:
    return ",".join(f"{name}={spell(x)}" for name, x in values.items())


# The pipes whose closing ends a command. The system closes them however Python dies, unless a fork still holds a copy.
_inputs: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _drop_inputs() -> None:
    with open(os.devnull, "wb") as nothing:
        for pipe in _inputs:
            if not pipe.closed:
                os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inputs)


def start(*args: StrPath, **options: Any) -> subprocess.Popen[bytes]:
    """Start the command with a pipe for each of its streams."""
    pipe = subprocess.PIPE
    process = subprocess.Popen([binary(), *args], stdin=pipe, stdout=pipe, stderr=pipe, **options)
    _inputs.add(cast(IO[bytes], process.stdin))
    return process


def crash(status: int, stderr: bytes) -> LehrError:
    """Return the exception for a command that ended without describing its failure, as when memory runs out."""
    message = reword(stderr.decode(errors="replace").strip().removeprefix("lehr: "))
    return LehrError(message or f"the lehr command ended with status {status} and no message")


def run(command: str, files: Sequence[StrPath], words: Sequence[str] = (), folder: Path | None = None) -> bytes:
    """Run one job, in a folder if one is given, and return its JSON. An answer that falls short says so itself."""
    args = [os.fsencode(arg) for arg in (command, "--json", *words, "--", *files)]
    if any(b"\0" in arg for arg in args):
        raise InputError("a path or a keyword holds a null character")
    # The arguments cross a pipe, which has no limit on their length. The command ends if that closes before it is done.
    with start("--from-parent", cwd=folder) as process:
        pipe, process.stdin = cast(IO[bytes], process.stdin), None  # communicate would close it
        try:
            with contextlib.suppress(OSError):  # the exit status tells why
                pipe.write(b"\0".join([b"%d" % len(args), *args, b""]))
                pipe.flush()
            stdout, stderr = process.communicate()
        finally:
            process.kill()
            with contextlib.suppress(OSError):
                pipe.close()
    if process.returncode in (0, SHORT):
        return stdout
    try:
        failure = json.loads(stdout)["failure"]
    except (ValueError, KeyError):
        raise crash(process.returncode, stderr) from None
    raise (InputError if failure["kind"] == "input" else LehrError)(reword(failure["message"]))
