"""A value and a policy, at any points."""

import warnings
import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from ._answers import STOPS, VISIBLE_SHARE, Answers
from ._command import StrPath, several
from ._errors import InputError, warn_if
from ._export import export
from ._labeled import aligned, groups, is_frame, is_series, named_columns
from ._messages import reword
from ._population import Law, derivatives, paths, with_law
from ._result import Array, Arrays, Result, Rows, decoded, probe_row
from ._server import release, serving
from ._simulation import SimulateOptions, Simulation, simulate_arrays

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

MOST_CELLS = 1 << 27
"""The largest table of probabilities that to_xarray makes: 1 GB."""


class Solution(Result):
    """A value and a policy, with how far to trust them.

    `value`, `action` and `stop` take the states by name, as numbers or as arrays that broadcast together. The elements of a
    vector state lie along the last axis, and `t` defaults to 0.
    An MDP's one state is called `state`, and with a horizon its `t` defaults to `time`.
    They also take one array whose last axis holds all the coordinates, in the model's order, or a DataFrame or
    another table whose columns are named for them. With `clip=True`, a state beyond the solved range is moved to its end.
    They warn if the value's error at some point is above ten times the tolerance, as `lehr eval` ends with status 3.
    """

    check = True
    """Whether `value`, `action` and `stop` estimate the error in order to warn. That takes most of their time for a network."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays, "solution")
        self._form = str(arrays["form"])
        weakref.finalize(arrays, release, arrays.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Solution, (self.arrays,)

    @property
    def status(self) -> str:
        """The word "certified" if `gap` is proven, and otherwise "estimated". It says nothing of `error`."""
        return str(self.summary["status"])

    @property
    def error(self) -> float | None:
        """The estimated distance from the true value at the probes. It is None if unknown, and if `gap` is all there is."""
        return self.summary.get("error")

    @property
    def error_sources(self) -> dict[str, float | None]:
        """The parts of a grid's `error` by name, such as "discretization" and "truncation". One that is unknown is None."""
        return dict(self.summary.get("error_sources", {}))

    @property
    def far_field(self) -> list[dict[str, Any]]:
        """For each unbounded end that a grid cut, a dict with "state", "end", "at" and "condition"."""
        return list(self.summary.get("far_field", ()))

    @property
    def gap(self) -> float | None:
        """The proven distance from the optimum of the discrete system, or None."""
        return self.summary.get("gap")

    @property
    def tau(self) -> float:
        """The entropy weight."""
        return float(self.summary["tau"])

    @property
    def entropy(self) -> str:
        """The kind of entropy that `tau` weighs: "relative" or "shannon"."""
        return str(self.summary.get("entropy", "relative"))

    @property
    def time(self) -> float:
        """The `time` that was asked for, or 0. With an MDP's horizon, `values`, `policy` and `probes` are of that period."""
        return float(self.summary.get("time", 0))

    @property
    def points(self) -> tuple[int, ...]:
        """The shape of the grid."""
        return tuple(self.summary["points"] or ())

    @property
    def probes(self) -> list[dict[str, Any]]:
        """For each point of `at`, a dict with "at", "value", "error", "action" and "action_error".

        Where the value is a long-run average it has "relative" and "relative_error" too, and with moves "impulse" or "events".
        """
        return decoded(self.summary["probes"])

    @property
    def means(self) -> dict[str, float]:
        """The mean of each expression in `mean`, in the long run or with a horizon at `time`."""
        return dict(self.summary.get("means", {}))

    @property
    def mean_errors(self) -> dict[str, float | None]:
        """The estimated error of each of `means`, or None where it is unknown."""
        return dict(self.summary.get("mean_errors", {}))

    @property
    def stats(self) -> dict[str, float]:
        """The value of each expression in `stat`, such as "gini(a)"."""
        return dict(self.summary.get("stats", {}))

    @property
    def stat_errors(self) -> dict[str, float | None]:
        """The estimated error of each of `stats`, or None where it is unknown."""
        return dict(self.summary.get("stat_errors", {}))

    @property
    def equilibrium(self) -> dict[str, float]:
        """The unknowns of the model. Those that move are at `time`."""
        return dict(self.summary.get("equilibrium", {}))

    @property
    def equilibrium_errors(self) -> dict[str, float | None]:
        """The estimated error of each of `equilibrium`, or None where it is unknown."""
        return dict(self.summary.get("equilibrium_errors", {}))

    @property
    def paths(self) -> dict[str, Array]:
        """The unknowns and statistics that move, by name, at the times under "t". It is empty if there are none."""
        return paths(self.arrays, "path_values")

    @property
    def path_errors(self) -> dict[str, Array]:
        """The estimated error at each point of `paths`, with inf where it is unknown."""
        return paths(self.arrays, "path_errors")

    @cached_property
    def law(self) -> Law:
        """The stationary law, or with a horizon that at `time`. Unless the solve had `law=True`, this solves again."""
        own = self if "law_error" in self.summary else Solution(with_law(self.arrays))
        return Law(own.states, own.arrays["law"], own.summary.get("law_error"))

    def derivative(self, names: str | Sequence[str], points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return a derivative of the value at some points, or without any at the probes.

        A name is a state, "t", a parameter, or two states as in "S,S". Several names add a last axis, which makes a Jacobian.
        It solves again, unless the solve had these names in `derivative` and the points are its probes.
        """
        return self._derivatives(names, points, states)[0]

    def derivative_error(self, names: str | Sequence[str], points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return the estimated error of `derivative`, with inf where it is unknown."""
        return self._derivatives(names, points, states)[1]

    def _derivatives(self, names: str | Sequence[str], points: ArrayLike | None, states: Mapping[str, ArrayLike]) -> list[Array]:
        wanted, probes = several(names), self.summary["probes"]
        if self._form == "mdp":
            raise InputError("an MDP has no derivatives: it has no parameters, and its states are labels")
        at_probes = points is None and not states
        if at_probes and probes and set(wanted) <= set(probes[0].get("derivatives", ())):
            keys = ("derivatives", "derivative_errors")
            found = [np.array([[probe[key][name] for name in wanted] for probe in probes], dtype=float) for key in keys]
            found[1] = np.nan_to_num(found[1], nan=np.inf)
        else:
            with serving(self.arrays.path) as server:
                coordinates = server.coordinates
            if at_probes:
                states = {name: [probe["at"].get(name, 0) for probe in probes] for name in groups(coordinates)}
            found = list(derivatives(self.arrays, wanted, _columns(coordinates, points, states)))
        return [x[..., 0][()] if isinstance(names, str) else x for x in found]

    @property
    def threshold_actions(self) -> list[str]:
        """For each of `thresholds`, the action whose barrier it is, or "" if stopping begins there."""
        return list(self.summary.get("threshold_actions", [""] * len(self.thresholds)))

    @property
    def thresholds(self) -> list[dict[str, float]]:
        """The points at which stopping begins, and the barriers of singular actions, if there is one continuous state."""
        return list(self.summary.get("thresholds", ()))

    @property
    def values(self) -> Array:
        """The value at every state of an MDP, or at every node of the grid at time 0, with NaN outside the domain."""
        self._needs_table()
        return self.arrays["value"]

    @property
    def states(self) -> dict[str, Array]:
        """The nodes along each axis of `values`, or an MDP's labels under "state"."""
        self._needs_table()
        if self._form == "mdp":
            return {"state": self.arrays["state"] if "mdp_states" in self.arrays else np.arange(len(self.values))}
        return {name: self.arrays[f"state_{name}"] for name in self.arrays["axes"].tolist()}

    @cached_property
    def policy(self) -> Array:
        """An MDP's optimal or likeliest action in each state: a number, or -1 at a terminal state, unless actions have names."""
        if self._form != "mdp":
            raise InputError("only an MDP has a list of actions as its policy; use action() or to_xarray()")
        if "mdp_actions" in self.arrays:
            return self.arrays["action"]
        return self._actions_of(self.arrays["pair"])

    def _actions_of(self, pairs: Array) -> Array:
        numbers = np.append(self.arrays["mdp_action"], -1)[pairs]
        return cast(Array, np.append(self.arrays["mdp_actions"], "")[numbers] if "mdp_actions" in self.arrays else numbers)

    def _in_period(self, name: str, points: ArrayLike | None, states: Mapping[str, ArrayLike]) -> Array:
        """Return the "values" or the "pairs" of an MDP with a horizon, at points that have a period `t`."""
        if "mdp_horizon" not in self.arrays:
            raise InputError("only an MDP with a `horizon` has periods `t`")
        if "period_values" not in self.arrays:
            raise InputError("this result is too large to hold every period; solve with `time` for the one you want")
        table, t = self.arrays[f"period_{name}"], _floats("t", states["t"])
        if not np.all((t >= 0) & (t < len(table)) & (t == np.floor(t))):
            raise InputError(f"t must be a whole number from 0 to the horizon {len(table) - 1}")
        return cast(Array, table[t.astype(int), self._numbers(points, {key: x for key, x in states.items() if key != "t"})])

    def _needs_table(self) -> None:
        if self._form == "network":
            raise InputError("a learned solution has no grid; evaluate it with value() and action()")

    def value(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return the value at some points."""
        if self._form == "mdp":
            return self._in_period("values", points, states) if "t" in states else self.values[self._numbers(points, states)]
        return self._evaluate("values", points, states, check=self.check).value

    def relative(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return the relative value of a long-run average at some points, or without any at each of the probes."""
        if not any("relative" in probe for probe in self.probes) and "relative" not in self.arrays:
            raise InputError("only a long-run average has relative values")
        if points is None and not states:
            return np.array([probe.get("relative", np.nan) for probe in self.probes], dtype=float)
        if self._form == "mdp":
            return self.arrays["relative"][self._numbers(points, states)]
        return self._evaluate("values", points, states, check=self.check).extras["relative"]

    def impulse(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> dict[str, Any]:
        """Return what to do at once at some points: the impulse's "name", or "" for waiting, and dicts "choose" and "to"."""
        extras = {} if self._form == "mdp" else self._evaluate("actions", points, states, check=self.check).extras
        if "impulse" not in extras:
            raise InputError("this problem has no [impulses]")
        return {"name": extras["impulse"], **_move(extras, "")}

    def event(self, name: str, points: ArrayLike | None = None, /, **states: ArrayLike) -> dict[str, Any]:
        """Return what to do in an event: dicts "choose" and "to", NaN off its dates, and whether to "stop" if it may."""
        if name not in (self.model or {}).get("events", ()):
            raise InputError(f"this problem has no event {name!r}")
        extras = self._evaluate("actions", points, states, check=self.check).extras
        return {**({"stop": extras[f"{name}.stop"] != 0} if f"{name}.stop" in extras else {}), **_move(extras, f"{name}.")}

    def action(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> dict[str, Array]:
        """Return the optimal actions at some points, by name. At a positive `tau` they are the policy's means."""
        if self._form == "mdp" and "t" in states:
            return {"action": self._actions_of(self._in_period("pairs", points, states))}
        if self._form == "mdp":
            return {"action": self.policy[self._numbers(points, states)]}
        return _gather(self._evaluate("actions", points, states, check=self.check).actions)

    def stop(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return whether it is best to stop at some points."""
        stops = {} if self._form == "mdp" else self._evaluate("actions", points, states, check=self.check).stops
        if "stop" not in stops:
            raise InputError("this problem has no `stop`")
        return stops["stop"]

    def opponent_stop(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return whether it is best for the opponent to stop at some points."""
        stops = {} if self._form == "mdp" else self._evaluate("actions", points, states, check=self.check).stops
        if "opponent_stop" not in stops:
            raise InputError("this problem has no `stop` under [opponent]")
        return stops["opponent_stop"]

    def value_error(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> Array:
        """Return the estimated error of the value at some points, with inf where it is unknown."""
        if self._form == "mdp":
            error = next((x for x in (self.error, self.gap) if x is not None), np.inf)
            return np.full(self._numbers(points, states).shape, error)[()]
        return cast(Array, self._evaluate("values", points, states, errors=True).error)

    def action_error(self, points: ArrayLike | None = None, /, **states: ArrayLike) -> dict[str, Array]:
        """Return the estimated error of each action of a model at some points, with inf where it is unknown."""
        if self._form == "mdp":
            raise InputError("the actions of an MDP are labels, and have no error")
        return _gather(self._evaluate("actions", points, states, errors=True).action_errors)

    def _evaluate(self, ask: str, points: ArrayLike | None, states: Mapping[str, ArrayLike], **options: bool) -> Answers:
        with serving(self.arrays.path) as server:
            if "clip" in states and "clip" not in groups(server.coordinates):
                states = dict(states)
                ask = "clipped " * bool(states.pop("clip")) + ask
            columns = _columns(server.coordinates, points, states)
            shape, rows = (columns[0].shape, columns[0].size) if columns else ((), 1)
            reply, answers = server.ask(ask, [column.ravel() for column in columns], rows, **options)
        warn_if(reword(reply.get("short", "")), "elsewhere", depth=2)
        return Answers.of(reply, [answer.reshape(shape)[()] for answer in answers])

    @property
    def _has_errors(self) -> bool:
        """Whether there are errors at points to mask by. If the error is unknown, the job has warned of that."""
        return bool(self.summary.get("tol")) and self.error is not None

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.arrays["state"].tolist())}

    def _number(self, label: Any) -> int:
        whole = isinstance(label, float | np.floating) and float(label).is_integer()
        return self._number_of[str(int(label) if whole and str(label) not in self._number_of else label)]

    def _numbers(self, points: ArrayLike | None, states: Mapping[str, ArrayLike]) -> Array:
        """Return the place of each of an MDP's labels."""
        if not is_series(points) and (table := named_columns(points)) is not None and not states:
            points, states = None, {name: x for name, x in table.items() if name == "state"}
        if list(states) != (["state"] if points is None else []):
            raise InputError("a point of an MDP is written state=LABEL")
        labels = np.asarray(states.get("state", points))
        if "mdp_states" not in self.arrays and labels.dtype.kind in "iu" and np.all((labels >= 0) & (labels < len(self.values))):
            return labels
        try:
            return np.array([self._number(label) for label in labels.flat], dtype=int).reshape(labels.shape)
        except KeyError as error:
            raise InputError(f"the MDP has no state {error}") from None

    def simulate(self, **options: Unpack[SimulateOptions]) -> Simulation:
        """Check the policy by Monte Carlo from each point of `at`, or else from the probes."""
        return simulate_arrays(self.arrays, options)

    def export(self, path: StrPath, *, name: str | None = None) -> dict[str, float]:
        """Write the policy as a C file, whose names begin with `name`. Return the largest error of each interpolated action."""
        return export(self.arrays.path, path, name)

    def to_xarray(self, mask: bool = True) -> "xarray.Dataset":
        """Return the value and the actions on the grid, with `stop` and the stationary `law` where there are such.

        All are at time 0. With a horizon, `values` has the value at each time `t` as well, `u_t` the action `u`, and `stop_t`
        the stopping region. An MDP's mixed policy has its `probability` by `state` and `choice`.

        With `mask`, values and actions that are in doubt, as they are near the cut of an unbounded range, are NaN.
        `value_error` and `u_error` then hold the errors at time 0.
        """
        import xarray

        dims, coords = list(self.states), self.states
        actions = {"action": self.policy} if self._form == "mdp" else self.arrays.under("action_")
        fields = {name: self.arrays[name] for name in ("value", "relative", *STOPS, "impulse", "law") if name in self.arrays}
        mask = mask and self._has_errors and bool(dims)
        if mask:
            now = self._at_nodes(0, mask)
            actions = {name: np.where(np.isnan(now.actions[name]), np.nan, action) for name, action in actions.items()}
            fields["value"] = np.where(np.isnan(now.value), np.nan, fields["value"])
            fields["value_error"] = cast(Array, now.error)
            fields |= {f"{name}_error": error for name, error in now.action_errors.items() if name != "value"}
        variables: dict[str, Any] = {name: (dims, array) for name, array in actions.items()}

        def add(name: str, over: list[str], array: Array) -> None:
            while name in variables or name in dims:
                name += "_"
            variables[name] = (over, array)

        for name, array in fields.items():
            add(name, dims, array)
        if "times" in self.arrays:
            coords["t"] = self.arrays["times"]
            for name, array in self._by_time(list(actions), mask):
                add(name, ["t", *dims], array)
        if "period_values" in self.arrays:
            coords["t"] = np.arange(len(self.arrays["period_values"]))
            add("values", ["t", *dims], self.arrays["period_values"])
            add("action_t", ["t", *dims], self._actions_of(self.arrays["period_pairs"]))
        if "probability" in self.arrays and (mixed := self._probabilities()):
            coords["choice"] = mixed[0]
            add("probability", [*dims, "choice"], mixed[1])
        facts = {name: self.summary[name] for name in ("status", "error", "gap", "tau") if self.summary[name] is not None}
        return xarray.Dataset(variables, coords, facts).copy(deep=True)

    def _at_nodes(self, t: float, mask: bool) -> Answers:
        nodes = np.meshgrid(*self.states.values(), indexing="ij")
        times = [np.full(nodes[0].shape, t)] * ("times" in self.arrays)
        return self._evaluate("survey", np.stack([*nodes, *times], -1), {}, errors=mask).masked(self.summary)

    def _by_time(self, actions: list[str], mask: bool) -> list[tuple[str, Array]]:
        """Return the value, each action, and whether to stop, by time and node. The file has the last two at time 0 only."""
        values, outside = self.arrays["values"].copy(), self.arrays.get("outside", False)
        chosen = {name: np.empty(values.shape) for name in actions}
        stops = {name: np.empty(values.shape, dtype=bool) for name in STOPS if name in self.arrays}
        for k, t in enumerate(self.arrays["times"] if actions or stops or mask else ()):
            answers = self._at_nodes(t, mask)
            if mask:
                values[k] = np.where(np.isnan(answers.value), np.nan, values[k])
            for name, field in chosen.items():
                field[k] = np.where(outside, np.nan, answers.actions[name])
            for name, stop in stops.items():
                stop[k] = np.where(outside, False, answers.stops[name])
        return [("values", values), *((f"{name}_t", field) for name, field in (*chosen.items(), *stops.items()))]

    def _probabilities(self) -> tuple[Array, Array] | None:
        """Return an MDP's actions, and the policy's probabilities by state and action."""
        numbers, column = np.unique(self.arrays["mdp_action"], return_inverse=True)
        counts = np.diff(self.arrays["mdp_first"])
        if len(counts) * len(numbers) > MOST_CELLS:
            warnings.warn('`probability` is too large by state and action; arrays["probability"] has it by pair', stacklevel=3)
            return None
        table = np.zeros((len(counts), len(numbers)))
        table[np.repeat(np.arange(len(counts)), counts), column] = self.arrays["probability"]
        return self.arrays["mdp_actions"][numbers] if "mdp_actions" in self.arrays else numbers, table

    def plot(self, /, *over: str, **fixed: float) -> "Figure":
        """Draw the value and each action: curves over one coordinate, or heat maps over two.

        `over` names those coordinates, and defaults to the first continuous states. Keywords fix the others, as in
        `plot("x", y=0.5)`; any that are left stay at the first probe. Points whose error would show are left out.
        """
        from . import _plot

        if self._form == "mdp":
            relative = {"relative": self.arrays["relative"]} if "relative" in self.arrays else {}
            return _plot.by_state(self.states["state"], {"value": self.values, **relative, "action": self.policy})
        with serving(self.arrays.path) as server:
            window = server.ask("window", [], 0)[0].get("window", [])

        def survey(points: Array) -> tuple[Array, dict[str, Array], dict[str, Array]]:
            answers = self._evaluate("survey", points, {}, errors=self._has_errors).masked(self.summary, VISIBLE_SHARE)
            targets = {name.replace("_", " ", 1): x for name, x in answers.extras.items() if name.startswith("to_")}
            return answers.extras.get("relative", answers.value), answers.actions | targets, answers.stops

        return _plot.solution(window, over, fixed, survey)

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {**self.equilibrium, **self.stats, **{f"mean of {name}": x for name, x in self.means.items()}}
        facts |= {f"error of {name}": error for name, error in (self.equilibrium_errors | self.stat_errors).items()}
        facts |= {f"error of the mean of {name}": error for name, error in self.mean_errors.items() if error is not None}
        exact = self._form == "mdp" or (not self.points and self._form == "grid")  # the discrete system is the problem
        facts["error"] = self.error if self.error is not None else self.gap if exact and self.gap is not None else "unknown"
        facts |= {f"from {name.replace('_', ' ')}": size for name, size in self.error_sources.items() if size}
        return facts | {name: fact for name, fact in super()._facts().items() if name != "gap" or not exact}

    def _rows(self) -> Rows:
        return [
            probe_row(probe, "value", "error", *(name for name in ("relative", *STOPS) if name in probe))
            | ({"impulse": (probe["impulse"] or {}).get("name")} if "impulse" in probe else {})
            for probe in self.probes
        ]


def _floats(name: str, value: ArrayLike) -> Array:
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or an array of numbers") from None


def _columns(coordinates: list[str], points: ArrayLike | None, states: Mapping[str, Any]) -> list[Array]:
    """Return an array for each coordinate, all of one shape. That of t may be missing."""
    required = [name for name in coordinates if name != "t"]
    if not states and (named := _by_name(coordinates, points)) is not None:
        points, states = None, named
    if points is not None:
        table = _floats("the points", points)
        if len(required) == 1 and table.ndim < 2:
            table = table[..., None]
        if states or table.shape[-1:] not in ((len(required),), (len(coordinates),)):
            raise InputError(f"give the states by name, or one array whose last axis holds {', '.join(coordinates)}")
        return list(np.moveaxis(table, -1, 0))
    elements = groups(coordinates)
    if not set(elements) - {"t"} <= set(states) <= set(elements):
        raise InputError(f"the states are {', '.join(elements) or 'none'}, but the point has {', '.join(states) or 'none'}")
    # A Series that names a vector's elements is one point, and has no rows to align.
    single = [name for name, x in states.items() if is_series(x) and f"{name}[1]" in x.index]
    states = {**states, **aligned({name: x for name, x in states.items() if name not in single})}
    columns: list[Array] = []
    for name, own in elements.items():
        given = states.get(name, 0.0)
        if own != [name] and set(own) <= set(parts := named_columns(given) or {}):
            given = _stacked(parts, own)
        x = _floats(name, given)
        if own == [name]:
            columns.append(x)
        elif x.shape[-1:] in ((), (len(own),)):
            columns += list(np.moveaxis(x, -1, 0)) if x.ndim else [x] * len(own)
        else:
            raise InputError(f"{name} has {len(own)} elements, which go along the last axis, but the shape is {x.shape}")
    try:
        return list(np.broadcast_arrays(*columns))
    except ValueError:
        shapes = ", ".join(f"{name} {np.shape(x)}" for name, x in states.items())
        raise InputError(f"the shapes do not broadcast together: {shapes}") from None


def _by_name(coordinates: list[str], points: Any) -> dict[str, Any] | None:
    """Return the states in a table with named columns, or in a named row. Its other columns are ignored."""
    table = named_columns(points)
    if table is None:
        return None
    required = [name for name in coordinates if name != "t"]
    if is_series(points) and len(required) == 1 and required[0] not in table:
        return None  # it is a column, whose index names the points
    states = {}
    for name, own in groups(coordinates).items():
        if name in table:
            states[name] = table[name]
        elif set(own) <= set(table):
            states[name] = _stacked(table, own)
        elif name != "t":
            hint = "; to go by position, pass to_numpy()" * (is_frame(points) or is_series(points))
            raise InputError(f"the points need {', '.join(required)}, but have {', '.join(map(str, table))}{hint}")
    return states


def _stacked(table: Mapping[str, Any], elements: list[str]) -> Array:
    return np.stack(np.broadcast_arrays(*(_floats(name, table[name]) for name in elements)), -1)


def _gather(columns: Mapping[str, Array]) -> dict[str, Array]:
    """Stack the elements of each vector along a last axis."""
    elements = groups(list(columns))
    return {name: columns[name] if own == [name] else np.stack([columns[k] for k in own], -1) for name, own in elements.items()}


def _move(extras: Mapping[str, Array], prefix: str) -> dict[str, dict[str, Array]]:
    """Return the choice and the destination of a move, from the columns whose names begin with a prefix."""
    starts = {part: f"{prefix}{part}_" for part in ("choose", "to")}
    return {part: _gather({k.removeprefix(s): x for k, x in extras.items() if k.startswith(s)}) for part, s in starts.items()}
