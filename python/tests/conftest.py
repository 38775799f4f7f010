import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session", autouse=True)
def binary(tmp_path_factory):
    """The command, built from this checkout. Child processes find it and the package too."""
    path = tmp_path_factory.mktemp("bin") / ("lehr.exe" if os.name == "nt" else "lehr")
    subprocess.run(["go", "build", "-o", path, "./cmd/lehr"], cwd=ROOT, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEHR_BINARY", str(path))
        patch.setenv("PATH", str(path.parent), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(ROOT / "python" / "src"))
        yield path


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def cases():
    return ROOT / "testdata" / "cases"


@pytest.fixture
def escape():
    """Leave (-1, 1) at the least cost of time and effort. `escape_value` is the answer."""
    return {
        "parameters": {"sigma": 1, "price": 1},
        "states": {"x": {"range": (-1, 1)}},
        "actions": {"u": {"range": [-float("inf"), float("inf")]}},
        "dynamics": {"dx": "u*dt + sigma*dW"},
        "minimize": {"running": "price + u^2/2", "exit": 0},
    }


@pytest.fixture
def escape_value():
    """exp(-v/sigma^2) solves a linear equation, by the Cole-Hopf transform."""
    import numpy as np

    def value(x, sigma=1.0, price=1.0):
        k = np.sqrt(2 * price) / sigma**2
        return sigma**2 * np.log(np.cosh(k) / np.cosh(k * x))

    return value
