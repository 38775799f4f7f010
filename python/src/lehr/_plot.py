"""Matplotlib figures. Only this module imports it, and only when something is drawn."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ._errors import InputError
from ._result import Array

MOST_PANELS = 9
MOST_LINES = 6  # for a second axis; a longer one makes a heat map
MOST_TICKS = 30


def _text(label: object) -> str:
    """Keep a user's dollar signs from starting a formula."""
    return str(label).replace("$", r"\$")


def _describe(point: Mapping[str, Any]) -> str:
    return _text(", ".join(f"{name} = {x:.4g}" if isinstance(x, float) else f"{name} = {x}" for name, x in point.items()))


def _panels(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Return a figure with a panel for each title, or for as many as fit."""
    titles = titles[:MOST_PANELS]
    across = 2 if len(titles) == 4 else min(len(titles), 3)
    down = math.ceil(len(titles) / across)
    figure = pyplot.figure(figsize=(4.4 * across + 0.6, 3.4 * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, k + 1, title=_text(title)) for k, title in enumerate(titles)]


def maps(axes: Mapping[str, Array], fields: Mapping[str, Array], logs: Sequence[str] = ()) -> Figure:
    """Draw fields over one or two axes. A short axis gives a line for each of its values."""
    if not 1 <= len(axes) <= 2:
        raise InputError(f"a plot takes one or two axes, and there are {len(axes)}; slice to_xarray(), or use report()")
    figure, panels = _panels(list(fields))
    names = list(axes)
    turned = len(names) == 2 and len(axes[names[0]]) <= MOST_LINES and len(axes[names[0]]) < len(axes[names[1]])
    x, y = names[::-1] if turned else [*names, ""][:2]
    for panel, field in zip(panels, fields.values(), strict=False):
        shown = field.T if turned else field
        panel.set(xlabel=_text(x))
        if x in logs:
            panel.set(xscale="log")
        elif axes[x].dtype.kind == "f":
            panel.locator_params(axis="x", nbins=6)
        marker = "o" if len(axes[x]) <= MOST_TICKS else None
        if not y:
            panel.plot(axes[x], shown, marker=marker)
        elif len(axes[y]) <= MOST_LINES:
            for k, level in enumerate(axes[y].tolist()):
                panel.plot(axes[x], shown[:, k], marker=marker, label=_describe({y: level}))
            panel.legend()
        else:
            figure.colorbar(panel.pcolormesh(axes[x], axes[y], shown.T, shading="nearest", rasterized=True), ax=panel)
            panel.set(ylabel=_text(y), **({"yscale": "log"} if y in logs else {}))
    return figure


def solution(
    window: Sequence[Mapping[str, Any]],
    over: Sequence[str],
    fixed: Mapping[str, float],
    survey: Callable[[Array], tuple[Array, dict[str, Array], dict[str, Array]]],
) -> Figure:
    """Draw a slice of a model's solution."""
    extents = {extent["name"]: extent for extent in window}
    if unknown := [name for name in (*over, *fixed) if name not in extents]:
        raise InputError(f"there is no coordinate {unknown[0]}, only {', '.join(extents) or 'none'}")
    free = [name for name in extents if name not in fixed]
    over = over or sorted(free, key=lambda name: (name == "t", extents[name]["regime"]))[:2]
    if not over:
        raise InputError("there is no coordinate left to draw along")
    axes = {name: np.array(extents[name]["nodes"], dtype=float) for name in over}
    held = {name: float(fixed.get(name, extent["center"])) for name, extent in extents.items() if name not in axes}
    if len(axes) > 2:
        raise InputError("a plot takes one or two coordinates; fix the others with keywords")
    columns: dict[str, Any] = {**held, **dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))}
    value, actions, decisions = survey(np.stack(np.broadcast_arrays(*(columns[name] for name in extents)), axis=-1))
    stops = {name: np.where(np.isnan(value), np.nan, stop) for name, stop in decisions.items()}
    fields = {"value": value, **stops, **{name + "_" * (name in ("value", "stop", *stops)): x for name, x in actions.items()}}
    figure = maps(axes, fields, [name for name in axes if extents[name]["log"]])
    if held:
        figure.suptitle("at " + _describe(dict(list(held.items())[:MOST_LINES])) + ", ..." * (len(held) > MOST_LINES))
    return figure


def by_state(states: Array, fields: Mapping[str, Array]) -> Figure:
    """Draw fields over the states of an MDP."""
    figure, panels = _panels(list(fields))
    for panel, field in zip(panels, fields.values(), strict=True):
        labeled = field.dtype.kind == "U"
        panel.plot([_text(label) or "(none)" for label in field] if labeled else field, ".", rasterized=len(field) > 10_000)
        panel.set(xlabel="state")
        if len(states) <= MOST_TICKS:
            panel.set_xticks(range(len(states)), map(_text, states), rotation=90 * (states.dtype.itemsize > 12))
        if field.dtype.kind == "i":
            panel.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def flow(trace: Mapping[str, Array], points: Sequence[Mapping[str, Any]]) -> Figure:
    """Draw the values along a descent, and the losses if they are known."""
    figure, panels = _panels([name for name in ("value", "loss") if name in trace])
    later = trace["s"] > 0
    for k, point in enumerate(points):
        panels[0].semilogx(trace["s"][later], trace["value"][later, k], ".-", label=_describe(point) or "value")
        if "loss" in trace:
            _loss(panels[1], trace, k, _describe(point) or "loss")
    panels[0].set(xlabel="s")
    panels[0].legend()
    return figure


def losses(traces: Mapping[str, Mapping[str, Array]]) -> Figure:
    """Draw the loss of several descents at their first probe."""
    figure, (panel,) = _panels(["loss, and its proven bound (dashed)"])
    for label, trace in traces.items():
        _loss(panel, trace, 0, _text(label))
    panel.legend()
    return figure


def _loss(panel: Axes, trace: Mapping[str, Array], probe: int, label: str) -> None:
    (line,) = panel.plot(trace["s"], trace["loss"][:, probe], ".-", label=label)
    if "loss_bound" in trace:
        panel.plot(trace["s"], trace["loss_bound"][:, probe], "--", color=line.get_color())
    panel.set_xscale("log", nonpositive="mask")
    panel.set_yscale("log", nonpositive="mask")
    panel.set(xlabel="s")


def paths(samples: Mapping[str, Array]) -> Figure:
    """Draw each column of sample paths against time. The first three columns are the probe, the path and the time."""
    (_, probe), (_, path), (clock, time), *columns = samples.items()
    shown = {name: column for name, column in columns if name != "discount"}
    figure, panels = _panels(list(shown))
    starts = np.flatnonzero((np.diff(probe) != 0) | (np.diff(path) != 0)) + 1
    for panel, column in zip(panels, shown.values(), strict=False):
        drawn = np.array([_text(label) for label in column]) if column.dtype.kind == "U" else column
        for times, values in zip(np.split(time, starts), np.split(drawn, starts), strict=True):
            panel.plot(times, values, linewidth=0.8)
        panel.set(xlabel=clock)
    return figure
