"""Finite MDPs, in the conventions of QuantEcon and pymdptoolbox."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._command import InputError


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A finite MDP whose rewards are maximized. A reward of -inf marks an action that is not available.

    As in QuantEcon: `MDP(R, Q, beta)` with R[s, a] and Q[s, a, s'], or `MDP(R, Q, beta, s_indices, a_indices)` with a
    row of R and of Q for each pair. Q may then be a SciPy sparse matrix.

    As in pymdptoolbox: `MDP(R=R, P=P, beta=beta)` with P[a][s, s'], and R[s], R[s, a] or R[a][s, s'].
    The matrices of P and of R may be sparse.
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
            arrays = _toolbox(self.P, self.R)
        elif self.s_indices is None:
            arrays = {"R": _dense("R", self.R), "Q": _dense("Q", self.Q)}
        else:
            pairs = {"s_indices": _dense("s_indices", self.s_indices), "a_indices": _dense("a_indices", self.a_indices)}
            arrays = {"R": _dense("R", self.R), **pairs, **_compressed(self.Q)}
        return arrays if self.beta is None else {**arrays, "beta": _dense("beta", self.beta)}


def as_mdp(problem: Any) -> MDP | None:
    """Recognize an MDP, a QuantEcon DiscreteDP or a pymdptoolbox solver, without importing their packages."""
    if isinstance(problem, MDP):
        return problem
    if all(hasattr(problem, name) for name in ("R", "Q", "beta", "s_indices", "a_indices")):
        return MDP(problem.R, problem.Q, problem.beta, problem.s_indices, problem.a_indices)
    if all(hasattr(problem, name) for name in ("R", "P", "discount")):
        return MDP(np.column_stack(problem.R), P=problem.P, beta=problem.discount)  # a solver keeps R[a][s]
    return None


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
