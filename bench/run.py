"""Measure every figure of docs/performance.md, and print its tables. Run it on an idle machine."""

import argparse
import importlib.metadata
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from race import ONE_THREAD, race, run

HERE = Path(__file__).parent
MODELS = HERE / "models"
LARGE = [MODELS / f"{name}.toml" for name in ("headings2d", "quadratic2d", "headings3d", "quadratic4d")]


def best(job: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


class Bench:
    def __init__(self, lehr: str, folder: Path) -> None:
        self.lehr, self.folder = lehr, folder

    def solve(self, path: Path, *flags: str) -> tuple[float, float, float]:
        """The least `seconds` of three solves on one thread, the peak megabytes, and the number of grid points."""
        runs = [run(self.lehr, "solve", path, "--threads", "1", "--json", *flags) for _ in range(3)]
        if runs[0].report["status"] != "certified":
            raise SystemExit(f"{path.name}: the gap is not proven")
        return min(r.report["seconds"] for r in runs), runs[0].peak_mb, math.prod(runs[0].report["points"])

    def races(self, paths: list[Path]) -> None:
        print(f"{'':14}  rival s   lehr s    ratio  2 threads    memory")
        ratios = []
        for path in paths:
            ratio, line = race(self.lehr, path)
            ratios.append(ratio)
            print(f"{path.stem:14}{line}", flush=True)
        print(f"least {min(ratios):.1f}x, geometric mean {statistics.geometric_mean(ratios):.1f}x")

    def grids(self) -> None:
        self.races(LARGE)

    def finite(self) -> None:
        self.races([self.folder / f"{name}.npz" for name in ("garnet", "maze", "inventory")])
        words = [sys.executable, str(HERE / "mdps.py"), "time", str(self.folder), "--cap", "6", "--solver"]
        subprocess.run([*words, "mdpsolver-mpi", "mdpsolver-mpi-gs"], env=ONE_THREAD, check=True)

    def small(self) -> None:
        path = MODELS / "small1d.toml"
        self.races([path])
        rival = run(sys.executable, HERE / "howard.py", path, "--solver", "tridiagonal", "--repeat", "200").report["seconds"]
        words = ["go", "test", "-run", "^$", "-bench", "^BenchmarkSmallSolve$", "-cpu", "1", "-count", "3", "."]
        output = subprocess.run(words, cwd=HERE.parent, capture_output=True, text=True, check=True).stdout
        ours = min(map(float, re.findall(r"([\d.]+) ns/op", output))) / 1e9
        print(f"inside a program: rival {rival * 1e6:.0f} us, lehr {ours * 1e6:.0f} us, {rival / ours:.2f}x")

    def hard(self) -> None:
        seconds, _, points = self.solve(LARGE[0], "--gap", "1e-8")
        jobs = [(path, "0") for path in sorted((MODELS / "hard").glob("*.toml"))]
        for path, tau in [*jobs, (MODELS / "hard" / "soft-interval.toml", "0.05")]:
            ours, _, size = self.solve(path, "--gap", "1e-6", "--tau", tau)
            print(
                f"{path.stem:14} tau {tau:5}{ours:7.3f} s, {ours / size / (seconds / points):5.1f}x headings2d a point",
                flush=True,
            )

    def entropy(self) -> None:
        for path in LARGE:
            hard, soft = (self.solve(path, "--gap", "1e-8", "--tau", tau)[0] for tau in ("0", "0.01"))
            print(f"{path.stem:14}{soft:7.3f} s at tau = 0.01, {soft / hard:4.1f}x the time at 0", flush=True)

    def sizes(self) -> None:
        for path in LARGE[:2]:
            seconds, memory, points = self.solve(path, "--gap", "1e-8")
            for shape in "1000", "777,1300":
                ours, _, size = self.solve(path, "--gap", "1e-8", "--points", shape)
                print(f"{path.stem:14}{shape:>9} points: {ours / size / (seconds / points):.2f}x the time a point")
            ours, peak, _ = self.solve(path, "--gap", "1e-8", "--points", "3241")
            print(
                f"{path.stem:14}ten times the points: {ours / seconds:.1f}x the time, {peak / memory:.1f}x the memory", flush=True
            )
        with tempfile.TemporaryDirectory() as scratch:
            for name, scales in ("garnet", (30_000, 300_000)), ("maze", (300, 949)), ("inventory", (1_500, 15_000)):
                path, figures = Path(scratch, "mdp.npz"), []
                for scale in scales:
                    subprocess.run(
                        [sys.executable, HERE / "mdps.py", "generate", scratch, "--case", name, "--size", str(scale)], check=True
                    )
                    figures.append(self.solve(path.with_stem(name), "--gap", "1e-8"))
                (seconds, memory, _), (ours, peak, _) = figures
                print(
                    f"{name:14}ten times the states: {ours / seconds:.1f}x the time, {peak / memory:.1f}x the memory", flush=True
                )

    def reading(self) -> None:
        # Imported late, because a child's peak memory is never reported below that of this process.
        import numpy as np
        import pandas as pd

        import mdps

        def reads(path: Path, *flags: str) -> float:
            """The whole process but for the solve."""
            runs = [run(self.lehr, "solve", path, "--threads", "1", "--gap", "1e9", "--json", *flags) for _ in range(3)]
            return float(min(r.wall - r.report["seconds"] for r in runs))

        path = self.folder / "garnet.npz"
        theirs, ours = best(lambda: dict(np.load(path))), reads(path)
        print(
            f"{path.stat().st_size / 1e6:.0f} MB .npz: numpy.load {theirs:.3f} s, lehr {ours:.3f} s, {ours / theirs:.2f}x as long"
        )
        mdp = mdps.load(path)
        moves = mdp.transitions.tocoo()
        state, action = np.divmod(moves.row, mdp.reward.shape[1])
        columns = {"state": state, "action": action, "next": moves.col, "probability": moves.data}
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "garnet.csv")
            pd.DataFrame(columns | {"reward": mdp.reward[state, action]}).to_csv(table, index=False, float_format="%.9g")
            theirs, ours = best(lambda: pd.read_csv(table), 2), reads(table, "--factor", "0.99")
        print(f"{len(state):,} rows of CSV: pandas {theirs:.2f} s, lehr {ours:.2f} s, {ours / theirs:.2f}x the time")

    def bandwidth(self) -> None:
        words = ["go", "test", "-run", "^$", "-bench", "Bandwidth", "-cpu", "1", "./internal/linear"]
        subprocess.run(words, cwd=HERE.parent, check=True)

    def simulate(self) -> None:
        subprocess.run([sys.executable, HERE / "simulate.py", self.lehr], check=True)

    def evaluate(self) -> None:
        subprocess.run([sys.executable, HERE / "evaluate.py", self.lehr], check=True)


PARTS = ["grids", "finite", "small", "hard", "entropy", "sizes", "bandwidth", "simulate", "evaluate", "reading"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lehr", help="the lehr binary")
    parser.add_argument("mdps", type=Path, help="the folder that `mdps.py generate` filled")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    rivals = "numpy", "scipy", "numba", "petsc4py", "quantecon", "mdpsolver", "pandas"
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in rivals))
    for part in args.only:
        print(f"\n## {part}", flush=True)
        getattr(Bench(args.lehr, args.mdps), part)()


if __name__ == "__main__":
    main()
