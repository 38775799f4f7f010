"""Finite MDPs, in the conventions of QuantEcon and pymdptoolbox."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError
from ._labeled import aligned, in_order, is_frame, is_series, state_order

UNSOLVED = {"FiniteHorizon": "horizon=N", "RelativeValueIteration": "average=True"}
"""The solvers of pymdptoolbox whose objective is not the discounted sum, and the keyword that asks for it."""


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A finite MDP whose rewards are maximized. A reward of -inf marks an action that is not available.

    As in QuantEcon: `MDP(R, Q, beta)` with R[s, a] and Q[s, a, s'], or `MDP(R, Q, beta, s_indices, a_indices)` with a
    row of R and of Q for each pair. Q may then be a SciPy sparse matrix.

    As in pymdptoolbox: `MDP(R=R, P=P, beta=beta)` with P[a][s, s'], and R[s], R[s, a] or R[a][s, s'].
    The matrices of P and of R may be sparse.

    The rows and columns of pandas objects are matched by their labels.
    """

    R: Any
    Q: Any = None
    beta: float | None = None
    s_indices: ArrayLike | None = None
    a_indices: ArrayLike | None = None
    P: Any = None

    def __repr__(self) -> str:
        return f"<lehr.MDP with beta={self.beta}>"

    def arrays(self) -> dict[str, Any]:
        """Return the arrays of a .npz file that the command reads. Sparse matrices stay sparse."""
        if (self.Q is None) == (self.P is None):
            raise InputError("an MDP needs either Q, as in QuantEcon, or P, as in pymdptoolbox")
        if (self.s_indices is None) != (self.a_indices is None) or (self.s_indices is None and _sparse(self.Q)):
            raise InputError("state-action pairs, and so a sparse Q, need both s_indices and a_indices")
        if self.P is not None:
            order = state_order([self.R, *(self.P if isinstance(self.P, list | tuple) else ())])
            arrays = _toolbox(_arranged("P", self.P, order), _arranged("R", self.R, order))
        elif self.s_indices is None:
            arrays = {"R": _dense("R", _arranged("R", self.R)), "Q": _dense("Q", self.Q)}
        else:
            rows = aligned({"s_indices": self.s_indices, "a_indices": self.a_indices, "R": self.R, "Q": self.Q})
            matrix = rows.pop("Q")
            arrays = {name: _dense(name, x) for name, x in rows.items()}
            arrays |= _compressed(in_order("Q", matrix, 1) if is_frame(matrix) else matrix)
        return arrays if self.beta is None else {**arrays, "beta": _dense("beta", self.beta)}


def as_mdp(problem: Any) -> MDP | None:
    """Recognize an MDP, a QuantEcon DiscreteDP or a pymdptoolbox solver, without importing their packages."""
    if isinstance(problem, MDP):
        return problem
    if all(hasattr(problem, name) for name in ("R", "Q", "beta", "s_indices", "a_indices")):
        return MDP(problem.R, problem.Q, problem.beta, problem.s_indices, problem.a_indices)
    if not all(hasattr(problem, name) for name in ("R", "P", "discount")):
        return None
    kinds = [kind.__name__ for kind in type(problem).__mro__]
    for kind, keyword in UNSOLVED.items():
        if kind in kinds:
            raise InputError(
                f"lehr does not read the objective of pymdptoolbox's {kind}; pass lehr.MDP(R=R, P=P, beta=beta) with {keyword}"
            )
    # QLearning keeps R as it was given, and the other solvers as R[a][s].
    return MDP(problem.R if "QLearning" in kinds else np.column_stack(problem.R), P=problem.P, beta=problem.discount)


def _arranged(name: str, array: Any, states: Any = None, square: bool = False) -> Any:
    """Put pandas objects in the order of the states and the actions. In a list, each is by state and next state."""
    if isinstance(array, list | tuple):
        return [_arranged(f"{name}[{a}]", x, states, square=True) if is_frame(x) else x for a, x in enumerate(array)]
    if is_frame(array):
        array = in_order(name, array, 1, states if square else None)
    return in_order(name, array, 0, states) if is_frame(array) or is_series(array) else array


def _sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _parts(array: Any) -> list[Any] | None:
    """Return the matrices of a sequence that has one for each action, if any of them is sparse."""
    listed = isinstance(array, list | tuple) or (isinstance(array, np.ndarray) and array.dtype == object)
    return list(array) if listed and any(map(_sparse, array)) else None


def _dense(name: str, array: Any) -> NDArray[Any]:
    try:
        result = np.asarray(array.toarray() if _sparse(array) else array)
        return result if result.dtype.kind in "biuf" else np.array(result.tolist(), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None


def _compressed(matrix: Any) -> dict[str, Any]:
    if _sparse(matrix):
        csr = matrix.tocsr()
        return {"data": csr.data, "indices": csr.indices, "indptr": csr.indptr, "shape": csr.shape}
    dense = _dense("Q", matrix)
    if dense.ndim != 2:
        raise InputError(f"Q has shape {dense.shape}; with s_indices it needs a row for each pair and a column for each state")
    rows, columns = np.nonzero(dense)
    starts = np.searchsorted(rows, np.arange(len(dense) + 1))
    return {"data": dense[rows, columns], "indices": columns, "indptr": starts, "shape": dense.shape}


def _toolbox(transitions: Any, rewards: Any) -> dict[str, Any]:
    if _parts(transitions) is None and _parts(rewards) is None:
        return {"P": _dense("P", transitions), "R": _dense("R", rewards)}
    from scipy import sparse  # whoever has a sparse matrix has SciPy

    matrices = [sparse.csr_array(matrix) for matrix in transitions]
    actions, states = len(matrices), matrices[0].shape[0]
    if any(matrix.shape != (states, states) for matrix in matrices):
        raise InputError(f"the matrices of P have the shapes {[m.shape for m in matrices]}, and should be square and alike")
    return {
        "s_indices": np.tile(np.arange(states), actions),
        "a_indices": np.repeat(np.arange(actions), states),
        "R": _pair_rewards(matrices, rewards),
        **_compressed(sparse.vstack(matrices)),
    }


def _pair_rewards(matrices: list[Any], rewards: Any) -> NDArray[Any]:
    """Return the reward of each pair, with the state varying fastest."""
    actions, states = len(matrices), matrices[0].shape[0]
    parts = _parts(rewards)
    if parts is None:
        table = _dense("R", rewards)
        if table.shape in ((states,), (states, actions)):
            return np.broadcast_to(table.T, (actions, states)).ravel()
        parts = list(np.atleast_1d(table))
    if [np.shape(part) for part in parts] != [(states, states)] * actions:
        raise InputError(f"to go with P, R needs the shape ({states},), ({states}, {actions}) or ({actions}, {states}, {states})")
    return np.concatenate([np.asarray(p.multiply(r).sum(axis=1)).ravel() for p, r in zip(matrices, parts, strict=True)])
