"""One function for each job of the command."""

import os
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, Unpack

from numpy.typing import ArrayLike

from ._command import Entropy, GridOptions, OptimumOptions, Options, Scratch, SolveOptions, StrPath, flags, run, several
from ._errors import InputError, warn_if
from ._labeled import named_columns
from ._problem import Problem, policy_file, problem_file
from ._result import FORMAT, Arrays, Result
from ._simulation import SimulateOptions, Simulation, simulate_arrays
from ._solution import Solution
from ._sweep import Sweep
from ._traces import Comparison, Flow, Study

R = TypeVar("R", bound=Result)

KINDS: dict[str, type[Result]] = {"solution": Solution, "flow": Flow, "study": Study, "compare": Comparison, "sweep": Sweep}


class DescentOptions(GridOptions, total=False):
    """The keywords of flow and study."""

    until: float | None
    record: ArrayLike | None
    initial: str | None
    step: float | None
    method: Literal["mirror", "gradient"] | None


class CompareOptions(OptimumOptions, total=False):
    """The keywords of compare."""

    seed: int | None
    iterations: int | None


class LearnOptions(Options, total=False):
    """The keywords of learn."""

    tau: float | None
    entropy: Entropy | None
    method: Literal["newton", "mirror", "ppo", "gradient"] | None
    critic: Literal["equation", "paths"] | None
    policy: str | Mapping[str, str] | None
    seed: int | None
    iterations: int | None


def _job(kind: type[R], command: str, problem: Problem, options: Mapping[str, Any]) -> R:
    inputs, output = Scratch(), Scratch()
    run(command, [problem_file(problem, inputs.path)], [*flags(options), f"--output={output.path / 'result.npz'}"])
    result = kind(Arrays(output))
    warn_if(result.short, result.reason, depth=2)
    return result


def solve(problem: Problem, **options: Unpack[SolveOptions]) -> Solution:
    """Find the optimal value and policy of a model or an MDP.

    `at` gives the points at which `tol` must hold, as a dict or a list of them, and `parameters` overrides the model's.
    """
    return _job(Solution, "solve", problem, options)


def learn(model: StrPath | Mapping[str, Any], **options: Unpack[LearnOptions]) -> Solution:
    """Solve a model that has too many states for a grid, with a network.

    `policy` is one to start from, as {"u": "-x"} or "u=-x".
    """
    policy = options.get("policy")
    rules = [{name: rule} for name, rule in policy.items()] if isinstance(policy, Mapping) else policy
    return _job(Solution, "learn", model, {**options, "policy": None if rules is None else several(rules)})


def flow(problem: Problem, schedule: str | float, *, diagnose: bool = False, **options: Unpack[DescentOptions]) -> Flow:
    """Follow policy mirror descent under a schedule, which gives the entropy weight as an expression of s and S."""
    return _job(Flow, "flow", problem, {"schedule": schedule, "diagnose": diagnose, **options})


def study(
    problem: Problem, schedule: str | Sequence[str | float] = (), *, betas: ArrayLike = (), **options: Unpack[DescentOptions]
) -> Study:
    """Measure the rates at which several schedules converge. `betas` adds (1+s)^-beta for each of its numbers."""
    return _job(Study, "study", problem, {"schedule": schedule, "betas": betas, **options})


def compare(
    problem: Problem | Solution, policy: StrPath | Mapping[Any, Any] | ArrayLike, **options: Unpack[CompareOptions]
) -> Comparison:
    """Value a policy of your own against the optimum.

    For a model, the policy is {"u": "-x"} or "u=-x". For an MDP it is an action for each state, in a sequence, a dict or a
    Series; an array or a DataFrame of probabilities [s, a]; a DataFrame laid out as the CSV file; or the path of a CSV file.
    """
    scratch = Scratch()
    file = problem.arrays.path if isinstance(problem, Solution) else problem_file(problem, scratch.path)
    rules: Any = policy
    if isinstance(policy, str | os.PathLike):
        rules = os.fspath(policy)
    elif (kind := _kind(file, options)) != "model":
        rules = str(policy_file(policy, scratch.path, numbered=kind == "numbered"))
    elif (named := named_columns(policy)) is not None:
        rules = [{name: rule} for name, rule in named.items()]
    return _job(Comparison, "compare", file, {"policy": several(rules), **options})


def _kind(file: Path, options: Mapping[str, Any]) -> Literal["model", "labeled", "numbered"]:
    """Tell a model from an MDP whose states are labels, and from one whose states are numbers."""
    if not zipfile.is_zipfile(file):
        posed = options.get("factor") is not None or options.get("average") or options.get("horizon")  # as a table must be
        return "labeled" if posed or file.suffix.lower() in (".csv", ".tsv") else "model"
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
    return "model" if "model.npy" in names else "labeled" if "mdp_states.npy" in names else "numbered"


def simulate(result: Solution | Flow | StrPath, **options: Unpack[SimulateOptions]) -> Simulation:
    """Check a policy by Monte Carlo from each point of `at`, or else from its probes. `sample` keeps that many whole paths."""
    return simulate_arrays((result if isinstance(result, Result) else load(result)).arrays, options)


def report(result: Result | StrPath, path: StrPath) -> Path:
    """Write one HTML page of plots that opens offline, and return its path."""
    return (result if isinstance(result, Result) else load(result)).report(path)


def load(path: StrPath) -> Any:
    """Read a .npz file that `save` or the command wrote, as a Solution, Flow, Study, Comparison or Sweep.

    The result keeps its own copy, so the file may change afterward.
    """
    scratch = Scratch()
    shutil.copyfile(path, scratch.path / "result.npz")
    try:
        arrays = Arrays(scratch)
        if arrays["version"] <= FORMAT:
            return KINDS[str(arrays["kind"])](arrays)
    except (zipfile.BadZipFile, KeyError, ValueError):
        pass
    run("eval", [path])  # which knows best what is wrong with a file
    raise InputError(f"{path}: this is not a result that this package can read")
