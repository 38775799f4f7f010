"""Time lehr's evaluation of a saved value beside SciPy's cubic RegularGridInterpolator, at a million scattered points.

Both run on one core, and neither time includes reading files. SciPy's leaves out fitting its spline.
The library is timed by the Go program in bench/evaluate, and the command as a whole process.
The Python package is timed on its first call, which starts a process and reads the result.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RegularGridInterpolator

POINTS_BY_STATES = {1: 1025, 2: 257, 3: 49, 4: 17}


def model_text(states: int) -> str:
    axes = range(1, states + 1)
    lines = [f"states.x{i} = {{ range = [-1, 1] }}\ndynamics.dx{i} = 'dW{i}'" for i in axes]
    angle = " + ".join(f"x{i}" for i in axes)
    return "\n".join([*lines, f"minimize = {{ running = '{states / 2}*cos({angle})', exit = 'cos({angle})' }}"])


def time_package(lehr: str, result: Path, points: NDArray[np.float64]) -> float:
    os.environ.update(LEHR_BINARY=shutil.which(lehr) or lehr, GOMAXPROCS="1")
    sys.path.insert(0, str(Path(__file__).parents[1] / "python" / "src"))
    from lehr import load

    solution = load(result)
    began = time.perf_counter()
    solution.value(points)
    return time.perf_counter() - began


def race(lehr: str, timer: Path, states: int, count: int, folder: Path) -> tuple[float, float, float, float]:
    """Return the seconds of SciPy, of the library, of the command and of the Python package."""
    model, result, points, values = (folder / name for name in ("model.toml", "result.npz", "points.npy", "values.npz"))
    model.write_text(model_text(states))
    solve = [lehr, "solve", str(model), "--points", str(POINTS_BY_STATES[states]), "-o", str(result)]
    subprocess.run(solve, check=True, stdout=subprocess.DEVNULL)
    scattered = np.random.default_rng(1).uniform(-1, 1, (count, states))
    np.save(points, scattered)

    library = float(subprocess.check_output([timer, result, points]))
    began = time.perf_counter()
    evaluate = [lehr, "eval", str(result), "--from", str(points), "--values-only", "--threads", "1", "-o", str(values)]
    subprocess.run(evaluate, check=True, stdout=subprocess.DEVNULL)
    command = time.perf_counter() - began

    with np.load(result) as saved:
        rival = RegularGridInterpolator([saved[f"state_x{i + 1}"] for i in range(states)], saved["value"], method="cubic")
    theirs = math.inf
    for _ in range(3):
        began = time.perf_counter()
        wanted = rival(scattered)
        theirs = min(theirs, time.perf_counter() - began)
    with np.load(values) as ours:
        if not (apart := np.abs(ours["value"] - wanted).max()) < 1e-3:
            raise SystemExit(f"with {states} states the values differ by {apart}")
    return theirs, library, command, time_package(lehr, result, scattered)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lehr", help="the lehr binary")
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--least", type=float, default=0, help="fail if the library is not this many times as fast on every grid")
    args = parser.parse_args()
    print(f"{'states':8}{'SciPy':>8}{'library':>9}{'ratio':>8}{'command':>9}{'ratio':>8}{'Python':>9}{'ratio':>8}")
    worst = math.inf
    with tempfile.TemporaryDirectory() as folder:
        timer = Path(folder) / "evaluate"
        subprocess.run(["go", "build", "-o", timer, "./evaluate"], cwd=Path(__file__).parent, check=True)
        for states in POINTS_BY_STATES:
            theirs, *ours = race(args.lehr, timer, states, args.points, Path(folder))
            print(f"{states:<8}{theirs:8.3f}" + "".join(f"{seconds:9.3f}{theirs / seconds:7.1f}x" for seconds in ours))
            worst = min(worst, theirs / ours[0])
    return int(worst < args.least)


if __name__ == "__main__":
    raise SystemExit(main())
