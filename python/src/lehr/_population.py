"""Laws, paths and derivatives: what a solution says beyond one agent's value."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._command import Scratch, flags, run
from ._errors import warn_if
from ._messages import reword
from ._result import Array, Arrays


class Law(NamedTuple):
    """The share of the population at each node of a grid, or in each state of an MDP."""

    states: dict[str, Array]
    """The nodes along each axis of `mass`."""
    mass: Array
    """It sums to 1. A node's mass stands for its cell, and on a constrained end for the atom there too."""
    error: float | None
    """The most by which the distribution function of any state may be off, or None if that is unknown."""

    def marginal(self, state: str) -> Array:
        """Return the mass at each node of one state."""
        own = list(self.states).index(state)
        return np.asarray(self.mass.sum(axis=tuple(k for k in range(self.mass.ndim) if k != own)))


def paths(arrays: Arrays, key: str) -> dict[str, Array]:
    """Return the times under "t", and the rows of an array of paths by name."""
    if "path_times" not in arrays:
        return {}
    return {"t": arrays["path_times"], **dict(zip(arrays["path_names"].tolist(), arrays[key], strict=True))}


def with_law(arrays: Arrays) -> Arrays:
    """Solve the problem of a result again, for its law."""
    output = Scratch()
    summary = json.loads(run("eval", [arrays.path], ["--law", f"--output={output.path / 'result.npz'}"]))
    warn_if(reword(summary.get("short", "")), summary.get("reason"), depth=3)
    return Arrays(output)


def derivatives(arrays: Arrays, names: Sequence[str], points: Sequence[Array]) -> tuple[Array, Array]:
    """Return the derivatives at some points and their errors, each with a last axis for the names."""
    scratch = Scratch()
    source, output = scratch.path / "points.npy", scratch.path / "derivatives.npz"
    np.save(source, np.stack([column.ravel() for column in points], -1))
    words = [*flags({"derivative": names}), f"--from={source}", f"--output={output}", "--values-only", "--no-errors"]
    summary = json.loads(run("eval", [arrays.path], words))
    warn_if(reword(summary.get("short", "")), summary.get("reason"), depth=3)
    shape = (*points[0].shape, len(names))
    with np.load(output) as table:
        values, errors = (np.stack([table[f"{prefix}d/d({name})"] for name in names], -1) for prefix in ("", "error_"))
    return values.reshape(shape), errors.reshape(shape)
