"""Puts problems and policies into the files that the command reads."""

import csv
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._command import InputError, StrPath
from ._mdp import MDP, as_mdp


class ForeignMDP(Protocol):
    """A QuantEcon DiscreteDP, or a pymdptoolbox solver."""

    R: Any


Problem: TypeAlias = StrPath | Mapping[str, Any] | MDP | ForeignMDP
"""The path of a model or an MDP, a dict shaped like a model file, or an MDP's arrays."""


def problem_file(problem: Problem, folder: Path) -> Path:
    """Return the file of a problem, which is written into folder unless it is one already."""
    if isinstance(problem, str | os.PathLike):
        return Path(problem)
    if isinstance(problem, Mapping):
        import tomli_w

        path = folder / "model.toml"
        path.write_text(tomli_w.dumps(_plain(problem, "model")), encoding="utf-8")
        return path
    mdp = as_mdp(problem)
    if mdp is None:
        raise InputError(
            f"a problem is a path, a dict, a lehr.MDP or a DiscreteDP, but this has the type {type(problem).__name__}"
        )
    path = folder / "mdp.npz"
    np.savez(path, **mdp.arrays())
    return path


def _plain(value: Any, key: str) -> Any:
    """Return a part of a model in the types of TOML. An entry that is None is left out."""
    if isinstance(value, Mapping):
        return {str(name): _plain(x, f"{key}[{name!r}]") for name, x in value.items() if x is not None}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(x, key) for x in value]
    if isinstance(value, str | int | float):
        return value
    raise InputError(f"{key} is a {type(value).__name__}; give a number, a list, or an expression as a string")


def policy_file(policy: Any, folder: Path) -> Path:
    """Write an MDP's policy: an action for each state, in a sequence or a dict, or an array of probabilities [s, a]."""
    rows: list[tuple[Any, Any, float]]
    if isinstance(policy, Mapping):
        rows = [(state, action, 1.0) for state, action in policy.items()]
    elif (table := np.asarray(policy)).ndim == 1:
        rows = [(state, action, 1.0) for state, action in enumerate(table.tolist()) if action not in (-1, "")]
    elif table.ndim == 2:
        rows = [(state, action, float(table[state, action])) for state, action in np.argwhere(table).tolist()]
    else:
        raise InputError(
            f"a policy has an action for each state, or a probability for each pair, and not the shape {table.shape}"
        )
    path = folder / "policy.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("state", "action", "probability"), *rows])
    return path
