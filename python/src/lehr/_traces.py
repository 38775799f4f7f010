"""The results of flow, study and compare."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError
from ._result import Array, Result, Rows, decoded, number, probe_row
from ._solution import Solution

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure


def _by_time(trace: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """Return the numbers of a trace: by time, and then by probe for those of a probe. NaN stands for one that is missing."""
    columns = {name: np.array([moment[name] for moment in trace], dtype=float) for name in ("s", "tau", "temperature")}
    for name in dict.fromkeys(name for moment in trace for name in moment["probes"][0] if name not in ("at", "action")):
        columns[name] = np.array([[probe.get(name) for probe in moment["probes"]] for moment in trace], dtype=float)
    return columns


def _dataset(columns: Mapping[str, Array]) -> "xarray.Dataset":
    import xarray

    return xarray.Dataset({name: (("s", "probe")[: x.ndim], x) for name, x in columns.items()})


class Flow(Result):
    """Mirror descent under one schedule. `flow["value"]` has a row for each time in `flow["s"]`, and a column for each probe."""

    @property
    def trace(self) -> list[dict[str, Any]]:
        """For each recorded time, a dict with "s", "tau", "temperature" and "probes"."""
        return list(self.summary["trace"])

    @property
    def error(self) -> float | None:
        """The estimated error of the trace's values. It is None on a fixed grid."""
        return self.summary.get("error")

    @cached_property
    def final(self) -> Solution:
        """The last policy, with its value."""
        if "form" not in self.arrays:
            raise InputError("policy gradient on a grid leaves no policy between the nodes")
        return Solution(self.arrays)

    def __getitem__(self, name: str) -> Array:
        return _by_time(self.trace)[name]

    def to_xarray(self) -> "xarray.Dataset":
        """Return the trace, over `s` and `probe`."""
        return _dataset(_by_time(self.trace))

    def plot(self) -> "Figure":
        """Draw the value at each probe against s, and with `diagnose` the loss and its bound."""
        from . import _plot

        return _plot.flow(_by_time(self.trace), [probe["at"] for probe in self.trace[0]["probes"]])

    def _rows(self) -> Rows:
        return [{"s": m["s"], "tau": m["tau"], **probe_row(p, "value", "regularized")} for m in self.trace for p in m["probes"]]


class Study(Result):
    """Several schedules side by side. `study[schedule]["loss"]` is by time and probe, as in a `Flow`."""

    @property
    def runs(self) -> list[dict[str, Any]]:
        """For each schedule, a dict with "schedule", "rate", "trace" and more."""
        return list(self.summary["runs"])

    @property
    def rates(self) -> dict[str, float | None]:
        """The fitted slope of log loss against log s, by schedule."""
        return {run["schedule"]: run["rate"] for run in self.runs}

    def __getitem__(self, schedule: str) -> dict[str, Array]:
        return _by_time({run["schedule"]: run["trace"] for run in self.runs}[schedule])

    def to_xarray(self) -> "xarray.Dataset":
        """Return the traces, over `schedule`, `s` and `probe`."""
        import xarray

        parts = [_dataset(self[name]).assign(rate=np.array(rate, dtype=float)) for name, rate in self.rates.items()]
        return xarray.concat(parts, "schedule", data_vars="all", join="outer").assign_coords(schedule=list(self.rates))

    def plot(self) -> "Figure":
        """Draw each schedule's loss at the first probe on log-log axes, with its proven bound dashed."""
        from . import _plot

        return _plot.losses(
            {name if rate is None else f"{name}: rate {rate:.2f}": self[name] for name, rate in self.rates.items()}
        )

    def _rows(self) -> Rows:
        return [
            {"schedule": r["schedule"], "loss": r["trace"][-1]["probes"][0].get("loss"), "rate": r["rate"]} for r in self.runs
        ]


class Comparison(Result):
    """A policy of your own against the optimum. `value`, `optimum` and `loss` have one entry for each probe."""

    @property
    def probes(self) -> list[dict[str, Any]]:
        """For each point of `at`, a dict with "at", "value", "optimum", "loss" and the two actions."""
        return decoded(self.summary["probes"])

    @property
    def value(self) -> Array:
        """The value of the policy."""
        return self._column("value")

    @property
    def optimum(self) -> Array:
        """The optimal value."""
        return self._column("optimum")

    @property
    def loss(self) -> Array:
        """By how much the policy is worse."""
        return self._column("loss")

    @property
    def profiles(self) -> list[dict[str, Any]]:
        """Where the loss arises, if networks made the comparison: dicts with "state", "edges", "loss" and "occupancy"."""
        return list(self.summary.get("profiles", []))

    @property
    def error(self) -> float | None:
        """The estimated error of the values. It is None on a fixed grid."""
        return self.summary.get("error")

    def _column(self, name: str) -> Array:
        return np.array([number(probe, name) for probe in self.probes], dtype=float)

    def _maps(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the axes, and the maps over them."""
        if "maps" not in self.arrays:
            raise InputError("a comparison that was made with networks has no maps")
        maps = {name: self.arrays[name] for name in ("value", "optimum", "occupancy", "loss")}
        if "map_axes" in self.arrays:
            return {name: self.arrays[f"state_{name}"] for name in self.arrays["map_axes"].tolist()}, maps
        if "model" in self.arrays:
            return {}, maps
        return {"state": self.arrays.get("mdp_states", np.arange(len(maps["value"])))}, maps

    def to_xarray(self) -> "xarray.Dataset":
        """Return the maps of `value`, `optimum`, `occupancy` and `loss` over the states."""
        import xarray

        axes, maps = self._maps()
        return xarray.Dataset({name + "_" * (name in axes): (list(axes), x) for name, x in maps.items()}, axes).copy(deep=True)

    def plot(self) -> "Figure":
        """Draw the maps, for an MDP or over one or two states."""
        from . import _plot

        axes, maps = self._maps()
        return _plot.maps(axes, maps) if "model" in self.arrays else _plot.by_state(axes["state"], maps)

    def _rows(self) -> Rows:
        return [probe_row(probe, "value", "optimum", "loss") for probe in self.probes]
