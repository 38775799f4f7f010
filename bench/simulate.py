"""Time `lehr simulate` beside a Numba loop written for the same model: nanoseconds a step, on one core.

The loop takes lehr's time step and the action at the nearest node, and moves the boundary inward as lehr does. It leaves out
the control variate, which lehr's time includes. Its time leaves out compiling; lehr's includes building its tables.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
OVERSHOOT = 0.5826

DISC = """
states = { x = { range = [-1, 1] }, y = { range = [-1, 1] } }
actions = { u = { range = [-2, 2] }, v = { range = [-2, 2] } }
dynamics = { dx = "u*dt + 0.5*dW1", dy = "v*dt + 0.5*dW2" }
domain.inside = "x^2 + y^2 < 1"
minimize = { running = "1 + (u^2 + v^2)/2", exit = 0 }
"""

CURRENT = """
states = { x = { range = [-1, 1] }, y = { range = [-1, 1] } }
actions.theta = { range = [0, "2*pi*15/16"], points = 16 }
dynamics.dx = "(sin(pi*x)*cos(pi*y) + cos(theta))*dt + 0.3*dW1"
dynamics.dy = "(sin(theta) - cos(pi*x)*sin(pi*y))*dt + 0.3*dW2"
minimize = { running = 1, exit = 0 }
"""

LINE = """
states.x = { range = [-1, 1] }
actions.a = { range = [-1, 1] }
dynamics.dx = "(a - 0.5*x)*dt + 0.7*dW"
minimize = { running = "1 + x + a^2", exit = 0, discount = 0.5 }
"""


def disc(random: np.random.Generator, table: Floats, dt: float, totals: Floats) -> int:
    noise, per_unit, steps = 0.5 * math.sqrt(dt), (len(table) - 1) / 2, 0
    edge = (1 - OVERSHOOT * noise) ** 2
    for path in range(len(totals)):
        x = y = cost = 0.0
        while x * x + y * y < edge:
            i, j = int((x + 1) * per_unit + 0.5), int((y + 1) * per_unit + 0.5)
            u, v = table[i, j, 0], table[i, j, 1]
            cost += 1 + 0.5 * (u * u + v * v)
            x += u * dt + noise * random.standard_normal()
            y += v * dt + noise * random.standard_normal()
            steps += 1
        totals[path] = cost * dt
    return steps


def current(random: np.random.Generator, table: Floats, dt: float, totals: Floats) -> int:
    noise, per_unit, steps = 0.3 * math.sqrt(dt), (len(table) - 1) / 2, 0
    edge = 1 - OVERSHOOT * noise
    for path in range(len(totals)):
        x = y = 0.0
        first = steps
        while abs(x) < edge and abs(y) < edge:
            i, j = int((x + 1) * per_unit + 0.5), int((y + 1) * per_unit + 0.5)
            a, b = math.pi * x, math.pi * y
            x += (math.sin(a) * math.cos(b) + table[i, j, 0]) * dt + noise * random.standard_normal()
            y += (table[i, j, 1] - math.cos(a) * math.sin(b)) * dt + noise * random.standard_normal()
            steps += 1
        totals[path] = (steps - first) * dt
    return steps


def line(random: np.random.Generator, table: Floats, dt: float, totals: Floats) -> int:
    noise, per_unit, steps = 0.7 * math.sqrt(dt), (len(table) - 1) / 2, 0
    edge, decay = 1 - OVERSHOOT * noise, math.exp(-0.5 * dt)
    for path in range(len(totals)):
        x, cost, weight = 0.0, 0.0, 1.0
        while abs(x) < edge:
            a = table[int((x + 1) * per_unit + 0.5), 0]
            cost += weight * (1 + x + a * a)
            weight *= decay
            x += (a - 0.5 * x) * dt + noise * random.standard_normal()
            steps += 1
        totals[path] = cost * dt
    return steps


class Case(NamedTuple):
    model: str
    start: str
    loop: Callable[[np.random.Generator, Floats, float, Floats], int]
    table: Callable[[Any], list[Floats]]


CASES = {
    "disc": Case(DISC, "x=0,y=0", disc, lambda r: [r["action_u"], r["action_v"]]),
    "current": Case(CURRENT, "x=0,y=0", current, lambda r: [np.cos(r["action_theta"]), np.sin(r["action_theta"])]),
    "line": Case(LINE, "x=0", line, lambda r: [r["action_a"]]),
}


def race(lehr: str, case: Case, paths: int, folder: Path) -> tuple[float, float]:
    """Return the nanoseconds a step of the rival and of lehr."""
    model, result = folder / "model.toml", folder / "result.npz"
    model.write_text(case.model)
    solve = [lehr, "solve", str(model), "--points", "257", "--at", case.start, "-o", str(result)]
    subprocess.run(solve, check=True, stdout=subprocess.DEVNULL)
    command = [lehr, "simulate", str(result), "--paths", str(paths), "--threads", "1", "--json"]
    report = min((json.loads(subprocess.check_output(command)) for _ in range(3)), key=lambda r: r["seconds"])
    probe = report["probes"][0]

    with np.load(result) as saved:
        table = np.nan_to_num(np.stack(case.table(saved), axis=-1))
    loop, random, totals = numba.njit(fastmath=True)(case.loop), np.random.default_rng(1), np.empty(paths // 10)
    theirs = math.inf
    for _ in range(4):  # the first run compiles
        began = time.perf_counter()
        steps = loop(random, table, probe["dt"], totals)
        theirs = min(theirs, (time.perf_counter() - began) / steps)
    if abs(totals.mean() - probe["value"]) > 4 * totals.std() / math.sqrt(len(totals)) + 2 * probe["bias"]:
        raise SystemExit(f"lehr has {probe['value']} where the rival has {totals.mean()}")
    return 1e9 * theirs, 1e9 * report["seconds"] / probe["steps"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lehr", help="the lehr binary")
    parser.add_argument("--paths", type=int, default=200_000)
    parser.add_argument("--least", type=float, default=0, help="fail if lehr is not this many times as fast on every model")
    args = parser.parse_args()
    print(f"{'ns a step':10}{'Numba':>8}{'lehr':>8}{'ratio':>8}")
    worst = math.inf
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            theirs, ours = race(args.lehr, case, args.paths, Path(folder))
            print(f"{name:10}{theirs:8.1f}{ours:8.1f}{theirs / ours:7.1f}x", flush=True)
            worst = min(worst, theirs / ours)
    return int(worst < args.least)


if __name__ == "__main__":
    raise SystemExit(main())
