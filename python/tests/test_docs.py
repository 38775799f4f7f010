"""Runs the fenced blocks of the pages that teach."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import tomli_w
from matplotlib import image

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the pages use a POSIX shell")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def follow(page, **files):
    """Run a page's commands, and add each other block to the file for its language. Return the names that Python has set."""
    names = {}
    for language, code in blocks(page):
        if language in files:
            with Path(files[language]).open("a") as file:
                file.write(code)
        elif language == "sh":
            subprocess.run(["sh", "-ec", code], check=True)
        else:
            exec(code, names)
    return names


def test_economy(root):
    names = follow(root / "docs/economy.md", toml="economy.toml")
    before = json.loads((root / "testdata/cases/populations/aiyagari.json").read_text())["equilibrium"]["r"]
    assert names["r"][0] == pytest.approx(0.9 * (before + 0.05) - 0.05, rel=2e-3)  # the same capital is a tenth less productive
    assert names["r"].max() > before
    assert "Inequality" in Path("economy.html").read_text("utf-8")


def test_calibration(root):
    names = follow(root / "docs/calibrate.md", toml="call.toml", csv="calls.csv")
    assert names["fit"].x == pytest.approx([1.5, 0.04, 0.4, -0.6, 0.05], rel=0.03)


def test_tutorial(root, capsys):
    follow(root / "docs/tutorial.md", toml="saver.toml")
    spending = [float(x) for x in capsys.readouterr().out.strip("[]\n ").split()]
    assert spending == sorted(spending)
    assert spending[0] == pytest.approx(0.5, abs=1e-3)  # with no savings, all of the income
    assert image.imread("policy.png").std() > 0
    assert "A saver with a risky income" in Path("saver.html").read_text("utf-8")
    assert len(Path("savings.csv").read_text().splitlines()) == 4


def test_python_page(root):
    names = {}
    for _, code in blocks(root / "docs/python.md"):
        exec(code, names)
    assert names["best"].values == pytest.approx([-60 / 7, -20])  # Puterman's two-state example
    assert len(names["table"]["value"]) == 3


def test_slurm_script(root, escape):
    escape["parameters"] = {"sigma": 1, "r": 1, "price": "r"}
    escape["states"]["x"]["range"] = [-2, 2]
    Path("model.toml").write_text(tomli_w.dumps(escape))
    (_, task), (_, merge) = blocks(root / "docs/sweep.md")
    for number in range(1, 17):
        subprocess.run(
            ["sh", "-ec", task], env={**os.environ, "SLURM_ARRAY_TASK_ID": str(number), "SLURM_CPUS_PER_TASK": "2"}, check=True
        )
    subprocess.run(["sh", "-ec", merge], check=True)
    assert len(Path("sweep.csv").read_text().splitlines()) == 1 + 41 * 2
