"""Solve stochastic control problems and finite MDPs, and know how far to trust the answer.

>>> solution = lehr.solve("merton.toml", parameters={"gamma": 3})
>>> solution.value(w=[20, 40])

The package drives the lehr command, which it bundles. Keyword arguments mirror the command's flags.
"""

from ._errors import InputError, LehrError, ShortfallWarning
from ._jobs import compare, flow, learn, load, report, simulate, solve, study
from ._mdp import MDP
from ._population import Law
from ._result import Result
from ._simulation import Simulation
from ._solution import Solution
from ._sweep import Sweep, sweep
from ._traces import Comparison, Flow, Study

__version__ = "0.1.0"

__all__ = [
    "MDP",
    "Comparison",
    "Flow",
    "InputError",
    "Law",
    "LehrError",
    "Result",
    "ShortfallWarning",
    "Simulation",
    "Solution",
    "Study",
    "Sweep",
    "compare",
    "flow",
    "learn",
    "load",
    "report",
    "simulate",
    "solve",
    "study",
    "sweep",
]
