#!/usr/bin/env python3
"""Run lehr learn on problems with known answers, and print a Markdown table. The exit status is 0 if every run passes."""

import argparse
import json
import math
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "testdata" / "cases"
SUITES = ("high", "plants", "manufactured", "core", "methods")

# The core cases that have two or three states and a continuous answer.
CORE = ("annulus", "ball-3d", "correlated-noise", "disc-quadratic", "ellipse-exit-time", "exit-face", "heading")

# Each actor's flags, its iterations, and the error that it must reach on lqr-20.
METHODS = (
    ("--method newton", 20, 1e-6),
    ("--method mirror", 40, 1e-2),
    ("--method ppo", 40, 1e-1),
    ("--method gradient", 3, math.inf),
    ("--method gradient", 150, 2.5e-1),
    ("--method mirror --critic paths", 60, 5e-2),
)


@dataclass
class Run:
    """One run of a case. Errors are shares of the largest value at the probes."""

    case: Path
    flags: list[str]
    within: float | None = None  # None for the case's own, which brings its bound on the actions too
    known: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.known = json.loads(self.case.read_text(encoding="utf-8"))


def runs(suite: str, seeds: int) -> Iterator[Run]:
    if suite in ("high", "plants"):
        for case in sorted((CASES / suite).glob("*.json")):
            yield from (Run(case, ["--seed", str(seed)]) for seed in range(seeds))
    elif suite == "manufactured":
        yield from (Run(case, []) for case in sorted((ROOT / "bench" / "manufactured").glob("*.json")))
    elif suite == "core":
        yield from (Run(CASES / "core" / f"{name}.json", ["--tol", "5e-4"], 1e-3) for name in CORE)
    else:
        for flags, iterations, within in METHODS:
            yield Run(CASES / "high" / "lqr-20.json", [*flags.split(), "--iterations", str(iterations)], within)


def learn(lehr: str, run: Run, extra: list[str]) -> dict[str, Any]:
    words = [lehr, "learn", str(run.case.with_suffix(".toml")), "--json", *run.known.get("args", []), *run.flags, *extra]
    for probe in run.known["probes"]:
        words += ["--at", ",".join(f"{name}={json.dumps(value)}" for name, value in probe["at"].items())]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(f"{run.case.stem}: lehr ended with status {done.returncode}")
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def action_error(pairs: list[tuple[Any, Any]]) -> float:
    """The Euclidean distance of all known actions, as a share of their size."""
    got: list[float] = []
    want: list[float] = []
    for found, known in pairs:
        for name, value in known.get("action", {}).items():
            got += found["action"][name] if isinstance(value, list) else [found["action"][name]]
            want += value if isinstance(value, list) else [value]
    return math.dist(got, want) / math.hypot(*want) if want else math.nan


def report(run: Run, answer: dict[str, Any]) -> bool:
    pairs = list(zip(answer["probes"], run.known["probes"], strict=True))
    valued = [(found["value"], known["value"]) for found, known in pairs if "value" in known]
    scale = max(abs(known) for _, known in valued)
    off = max(abs(found - known) for found, known in valued) / scale
    claimed, actions, network = answer["error"] / scale, action_error(pairs), answer["network"]
    passed: bool = off <= (run.within or run.known["within"]) and off <= 5 * claimed + 1e-6
    passed &= all(found["stop"] == known["stop"] for found, known in pairs if "stop" in known)
    if run.within is None and actions > run.known.get("action_within", math.inf):
        passed = False
    cells = (
        run.case.stem,
        " ".join(run.flags),
        f"{network['family']}, {network['weights']}",
        network["iterations"],
        f"{off:.1e}",
        f"{claimed:.1e}",
        "" if math.isnan(actions) else f"{actions:.1e}",
        f"{answer['seconds']:.1f}",
        ("short" if answer.get("short") else "ok") if passed else "MISS",
    )
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return bool(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags are passed on to lehr.")
    parser.add_argument("lehr", help="the lehr binary")
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all of them")
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    parser.add_argument("--seeds", type=int, default=3, help="for the suites high and plants")
    parser.allow_abbrev = False
    args, extra = parser.parse_known_args()
    print("| case | flags | network, weights | iterations | true error | `error` | error of actions | seconds | |")
    print("| --- " * 9 + "|")
    chosen = [run for suite in args.suite or SUITES for run in runs(suite, args.seeds) if args.only in run.case.stem]
    passed = [report(run, learn(args.lehr, run, extra)) for run in chosen]
    return int(not passed or not all(passed))


if __name__ == "__main__":
    sys.exit(main())
