#!/usr/bin/env python3
"""Check `lehr learn` on random regulators of many states, whose exact answers come from Riccati's equation.

Half of the plants are unstable, a quarter have a horizon, and half are seen through a nonlinear change of coordinates.
Model k of a batch depends only on seed + k. A model is `wrong` if its true error is more than five times `error`,
whatever the status, and `short` if it is not within 1e-3. The exit status is 1 if any is wrong, or too many are short.
"""

import argparse
import collections
import json
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_are

Array = NDArray[np.float64]
WITHIN, EXACT_TO = 1e-3, 1e-7
WORST_CONDITION = 1e6  # of the value's curvature; a plant beyond it is as good as out of the actions' reach


class Plant(NamedTuple):
    tags: list[str]
    text: str
    probes: list[Array]
    values: list[float]


def curvature(a: Array, b: Array, c: Array, q: Array, r: Array, rho: float, horizon: float) -> tuple[Array, float]:
    """The value x'Px + level, as P and the level. With a horizon the terminal cost is x'x."""
    n = len(a)
    if not horizon:
        p = solve_continuous_are(a - rho / 2 * np.eye(n), b, q, r)
        return p, float(np.trace(c.T @ p @ c)) / rho
    gain = b @ np.linalg.solve(r, b.T)

    def rate(_: float, y: Array) -> Array:
        p = y[:-1].reshape(n, n)
        return np.append(a.T @ p + p @ a - p @ gain @ p + q - rho * p, np.trace(c.T @ p @ c) - rho * y[-1])

    y = solve_ivp(rate, [0, horizon], np.append(np.eye(n), 0), "DOP853", rtol=1e-11, atol=1e-12).y[:, -1]
    return y[:-1].reshape(n, n), float(y[-1])


def draw_plant(seed: int, least: int, most: int) -> Plant:
    rng = np.random.default_rng(seed)
    n = int(np.exp(rng.uniform(np.log(least), np.log(most + 1))))
    unstable, warp = seed % 2 == 1, ["plain", "bent", "plain", "sheared"][seed // 2 % 4]
    rho, horizon = round(rng.uniform(0.05, 0.5), 2), round(rng.uniform(0.5, 3), 1) * (rng.random() < 0.25)

    def normal(rows: int, columns: int, size: float) -> Array:
        return (size * rng.standard_normal((rows, columns))).round(2)

    def definite(k: int) -> Array:
        root = normal(k, k, k**-0.5)
        return (root @ root.T / 2 + np.eye(k) / 2).round(2)

    while True:
        m = int(rng.integers(max(1, n // 5), n // 2 + 2))
        a, b, c = normal(n, n, n**-0.5), normal(n, m, 0.8), normal(n, max(1, n // 2), 0.4 * n**-0.5)
        growth = rng.uniform(0.2, 1) * (1 if unstable else -1)
        a = (a + (growth - np.linalg.eigvals(a).real.max()) * np.eye(n)).round(2)
        q, r = definite(n), definite(m)
        p, level = curvature(a, b, c, q, r, rho, horizon)
        if np.linalg.cond(p) < WORST_CONDITION:
            break

    # The regulator's state is z. A bend changes each coordinate by itself, and a shear changes the later ones by the earlier.
    size, mix = rng.uniform(0.2, 0.7, n).round(2), normal(n, n, (2 / n) ** 0.5)
    mix[: n // 2], mix[:, n // 2 :] = 0, 0
    noise = np.diag(c @ c.T) if warp == "bent" else np.diag(mix @ c @ c.T @ mix.T)
    change, dynamics = {
        "plain": ('z = "x"', "flow*dt + C@dW"),
        "bent": (
            'z = "x + size*sin(x)"\nslope = "1 + size*cos(x)"',
            "(flow/slope + size*sin(x)*noise/slope^3/2)*dt + (C@dW)/slope",
        ),
        "sheared": (
            'y = "M@x"\nz = "x + size*sin(y)"',
            "(flow - size*cos(y)*(M@flow) + size*sin(y)*noise/2)*dt + C@dW - size*cos(y)*(M@(C@dW))",
        ),
    }[warp]
    parameters = {"A": a, "B": b, "C": c, "Q": q, "R": r, "M": mix, "size": size, "noise": noise}
    text = "[parameters]\n" + "".join(f"{name} = {x.tolist()}\n" for name, x in parameters.items())
    text += f"""
[states]
x = {{ size = {n}, range = [-inf, inf], start = {{ normal = [0, 1] }} }}
[actions]
u = {{ size = {m}, range = [-inf, inf] }}
[let]
{change}
flow = "A@z + B@u"
[dynamics]
dx = "{dynamics}"
[minimize]
running = "z@Q@z + u@R@u"
discount = {rho}
"""
    text += f'horizon = {horizon}\nterminal = "dot(z, z)"\n' if horizon else ""
    probes = [normal(1, n, spread)[0] for spread in (0, 0.3, 0.6, 1)]
    seen = [x + size * np.sin({"plain": 0 * x, "bent": x, "sheared": mix @ x}[warp]) for x in probes]
    tags = [f"{n}-state", "unstable" if unstable else "stable", warp] + ["horizon"] * bool(horizon)
    return Plant(tags, text, probes, [float(z @ p @ z + level) for z in seen])


def judge(plant: Plant, command: list[str]) -> tuple[str, str]:
    """Return the verdict on one run, and a note."""
    for probe in plant.probes:
        command = [*command, "--at", f"x={probe.tolist()}"]
    began = time.monotonic()
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode not in (0, 3):
        return "short", " ".join(run.stderr.split())[:200]
    answer, scale = json.loads(run.stdout), max(plant.values)
    miss = max(abs(got["value"] - want) for got, want in zip(answer["probes"], plant.values, strict=True)) / scale
    error = answer["error"] / scale
    note = f"true error {miss:.1e}, error {error:.1e}, {time.monotonic() - began:.1f} s"
    return "wrong" if miss > 5 * error + EXACT_TO else "short" if miss > WITHIN or run.returncode else "ok", note


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lehr", help="the lehr binary")
    parser.add_argument("--seed", type=int, default=0, help="of the first model")
    parser.add_argument("--count", type=int, default=40, help="models to try")
    parser.add_argument("--seconds", default="60", help="allowed for one model")
    parser.add_argument("--states", type=int, nargs=2, default=[5, 50], metavar=("LEAST", "MOST"))
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for the models that are not ok")
    parser.add_argument("--short-at-most", type=int, default=0, metavar="N")
    args = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "model.toml")
        for seed in range(args.seed, args.seed + args.count):
            plant = draw_plant(seed, *args.states)
            path.write_text(plant.text)
            flags = ["--tol", str(WITHIN / 2), "--seconds", args.seconds, "--json"]
            verdict, note = judge(plant, [args.lehr, "learn", str(path), *flags])
            counts[verdict] += 1
            print(f"{verdict} seed {seed} [{' '.join(plant.tags)}] {note}", flush=True)
            if verdict != "ok" and args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                (args.keep / f"plant-{seed}.toml").write_text(plant.text)
    print(f"{args.count} models: {counts['ok']} ok, {counts['wrong']} wrong, {counts['short']} short")
    return int(counts["wrong"] > 0 or counts["short"] > args.short_at_most)


if __name__ == "__main__":
    sys.exit(main())
