"""Puts problems and policies into the files that the command reads."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._command import StrPath
from ._errors import InputError
from ._labeled import is_frame, is_series, named_columns
from ._mdp import MDP, as_mdp
from ._messages import STAND_INS
from ._tables import table_entry

GENERATED = "# Generated from data, so errors name keys and not lines.\n"
"""The first line by which the command knows a model whose file its user never sees."""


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

        if isinstance(tables := problem.get("tables"), Mapping):
            entries = {name: table_entry(name, tables[name], folder / f"table{k}.npy") for k, name in enumerate(tables)}
            problem = {**problem, "tables": entries}
        path = folder / "model.toml"
        path.write_bytes((GENERATED + tomli_w.dumps(_plain(problem, "model"))).encode())
        return path
    mdp = as_mdp(problem)
    if mdp is None:
        raise InputError(
            f"a problem is a path, a dict, a lehr.MDP or a DiscreteDP, but this has the type {type(problem).__name__}"
        )
    path = folder / "mdp.npz"
    np.savez(path, lehr_name=STAND_INS[path.name], **mdp.arrays())
    return path


def _plain(value: Any, key: str) -> Any:
    """Return a part of a model in the types of TOML. An entry that is None is left out."""
    if is_series(value):
        value = named_columns(value) or value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(x, f"{key}[{name!r}]") for name, x in value.items() if x is not None}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(x, key) for x in value]
    if isinstance(value, str | int | float):
        return value
    raise InputError(f"{key} is a {type(value).__name__}; give a number, a list, or an expression as a string")


def policy_file(policy: Any, folder: Path, *, numbered: bool) -> Path:
    """Write an MDP's policy as a CSV file. Only if its states are numbered may they go by position."""
    path = folder / "policy.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("state", "action", "probability"))
        for state, action, probability in _policy_rows(policy, numbered):
            # A terminal state has no action. Among labels, -1 may be a real one.
            absent = action == "" if isinstance(action, str) else str(action) in ("None", "nan", "<NA>")
            if not absent and probability != 0 and not (numbered and action == -1):
                writer.writerow((state, int(action) if numbered and isinstance(action, bool) else action, probability))
    return path


def _policy_rows(policy: Any, numbered: bool) -> Iterable[tuple[Any, Any, Any]]:
    """Return states, actions and probabilities."""
    if hasattr(policy, "to_pandas"):
        policy = (policy.transpose("state", ...) if "state" in getattr(policy, "dims", ()) else policy).to_pandas()
    if is_series(policy) and policy.index.nlevels == 2:
        policy = policy.unstack(1 if policy.index.names[1] != "state" else 0, fill_value=0)
    if is_frame(policy):
        if "action" not in policy:
            return _pairs(policy.fillna(0).to_numpy(), policy.index.tolist(), policy.columns.tolist())
        columns = named_columns(policy) or {}
        shares = columns["probability"].tolist() if "probability" in columns else [1] * len(policy)
        return zip(columns.get("state", policy.index).tolist(), columns["action"].tolist(), shares, strict=True)
    if isinstance(policy, Mapping) or is_series(policy):
        return [(state, action, 1) for state, action in policy.items()]
    if not numbered:
        raise InputError("this MDP's states are labels, so give the policy as a dict from each label to its action")
    table = np.asarray(policy)
    if table.ndim == 1:
        return [(state, action, 1) for state, action in enumerate(table.tolist())]
    if table.ndim == 2:
        return _pairs(table, range(table.shape[0]), range(table.shape[1]))
    raise InputError(f"a policy has an action for each state, or a probability for each pair, and not the shape {table.shape}")


def _pairs(table: Any, states: Sequence[Any], actions: Sequence[Any]) -> list[tuple[Any, Any, float]]:
    try:
        return [(states[s], actions[a], float(table[s, a])) for s, a in np.argwhere(table).tolist()]
    except (TypeError, ValueError):
        raise InputError('a table for a policy holds a probability for each state and action, or a column "action"') from None
