"""Monte Carlo under a solution's policy."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from ._command import Budgets, Scratch, flags, run
from ._errors import InputError, warn_if
from ._result import Array, Arrays, Rows, Shown, number, probe_row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SimulateOptions(Budgets, total=False):
    """The keywords of simulate."""

    time: float | None
    paths: int | None
    sample: int | None
    bias: float | None
    seed: int | None


class Simulation(Shown):
    """Estimates of the value, with one entry for each starting point."""

    def __init__(self, summary: dict[str, Any], samples: dict[str, Array]) -> None:
        self.summary = summary
        self.samples = samples
        """With `sample`, the columns of a table with a row for each probe, path and time."""
        self.value: Array = np.array([number(probe, "value") for probe in summary["probes"]], dtype=float)
        self.stderr: Array = np.array([probe["stderr"] for probe in summary["probes"]], dtype=float)
        self.bias: Array = np.array([probe["bias"] for probe in summary["probes"]], dtype=float)
        """The estimated size of the error that the time step adds."""

    def _rows(self) -> Rows:
        return [probe_row(probe, "value", "stderr", "bias", "paths") for probe in self.summary["probes"]]

    def plot(self) -> "Figure":
        """Draw the sample paths against time."""
        from . import _plot

        if not self.samples:
            raise InputError("there are no sample paths to draw; ask for some, as in simulate(sample=10)")
        return _plot.paths(self.samples)


def simulate_arrays(result: Arrays, options: SimulateOptions) -> Simulation:
    """Simulate the policy in a result file."""
    scratch = Scratch()
    sampled = bool(options.get("sample"))
    words = flags({**options, "sample": options.get("sample") or None}) + [f"--output={scratch.path / 'result.npz'}"] * sampled
    summary = json.loads(run("simulate", [result.path], words))
    simulation = Simulation(summary, dict(Arrays(scratch)) if sampled else {})
    warn_if(simulation.short, simulation.reason, depth=2)
    return simulation
