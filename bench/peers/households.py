"""sequence-jacobian's endogenous grid points, under Brent's method for the interest rate."""

import numpy as np
import sequence_jacobian as sj
from scipy.optimize import brentq
from sequence_jacobian.hetblocks.hh_sim import hh

from race import Race, Values


def inputs(w, risk, points):  # type: ignore[no-untyped-def]  # sequence-jacobian reads this function's source
    _, shares, Pi = sj.grids.markov_rouwenhorst(0.9, 1.0, 7)
    y = w * np.exp(np.linspace(-1, 1, 7) * risk * np.sqrt(6 / 0.19))
    labor = shares @ y / w
    a_grid = sj.grids.asset_grid(0, 300, points)
    return y, Pi, a_grid, labor


HOUSEHOLDS = hh.add_hetinputs([inputs])


def interest(p: Values, points: int, xtol: float) -> list[float]:
    def excess(r: float) -> float:
        k = (0.36 / (r + 0.08)) ** (1 / 0.64)
        state = HOUSEHOLDS.steady_state(
            {"eis": 0.5, "beta": p["beta"], "risk": p["risk"], "points": points, "r": r, "w": 0.64 * k**0.36}
        )
        return state["A"] - k * state.internals["hh"]["labor"]

    return [brentq(excess, 0.01, 0.04, xtol=xtol)]


RACES = {
    "aiyagari": Race(
        "aiyagari", [], 1e-4, ["risk"],
        lambda p: interest(p, 8000, 1e-10),
        lambda p, n: interest(p, 4 * n, 1e-6),
        read=lambda answer: [answer["equilibrium"]["r"]],
    ),
}  # fmt: skip
