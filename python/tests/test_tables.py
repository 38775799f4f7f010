"""Tables from arrays, frames and files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lehr


def reading(table, call):
    """A static model whose value is one call of the table f."""
    return {"tables": {"f": table}, "actions": {"u": {"values": [0]}}, "minimize": {"running": call}}


def read(table, call):
    return lehr.solve(reading(table, call)).summary["probes"][0]["value"]


@pytest.mark.parametrize("count", [5, 200_000])
def test_curves(count):
    x = np.linspace(0, 1, count) ** 2
    y = np.random.default_rng(1).normal(size=count)
    for table in (
        {"at": x, "values": y},
        {"at": pd.Index(x), "values": pd.Series(y)},
        pd.Series(y, index=x).iloc[::-1],
        {"file": {"x": x, "f": y}, "of": "x"},
        {"file": np.column_stack([x, y]), "of": "x"},
    ):
        assert read(table, "f(0.3)") == pytest.approx(np.interp(0.3, x, y))
    assert read({"values": pd.Series(y, index=x), "between": "step"}, "f(0.3)") == pytest.approx(y[x <= 0.3][-1])


@pytest.mark.parametrize("count", [3, 300])
def test_surfaces(count):
    x, y = np.linspace(0, 1, count), np.linspace(1, 3, count + 1)
    z = x[:, None] * (y + 2) - y
    wide = pd.DataFrame(z, index=pd.Index(x, name="x"), columns=pd.Index(y, name="y"))
    long = wide.stack().rename("z").sample(frac=1, random_state=1)
    for table in (
        {"at": [x, y], "values": z},
        wide,
        long,
        {"file": long.reset_index(), "of": ["x", "y"], "column": "z"},
        {"file": long.to_frame(), "of": ["x", "y"], "column": "z"},
    ):
        assert read(table, "f(0.3, 2.1)") == pytest.approx(0.3 * 4.1 - 2.1)


def test_a_file_is_relative_to_the_working_directory():
    Path("f.csv").write_text("x,f\n0,1\n2,5\n")
    model = reading({"file": Path("f.csv"), "of": "x"}, "f(a)") | {"parameters": {"a": 1}}
    assert lehr.sweep(model, {"a": [0.5, 1]})["value"] == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.Series([1, np.nan], index=pd.Index([0, 2], name="age")), "row with age = 2"),
        (pd.Series([1, 2], index=pd.to_datetime(["2020-01-01", "2021-01-01"])), "give dates as times"),
        (pd.DataFrame({"x": [0, 1], "f": [1, 2]}), "give 'file' and 'of'"),
        ({"file": pd.DataFrame({"x": [0, 1], "g": [1, 2]}), "of": "x"}, "no column 'f'"),
        ({"file": {"x": [0, 0, 1], "y": [0, 1, 0], "f": [1, 2, 3]}, "of": ["x", "y"]}, "no row has x = 1, y = 1"),
        ({"at": np.arange(2000), "values": np.ones(2001)}, r"shape \(2001,\)"),
        ({"at": np.arange(2), "values": np.ones(3)}, "with 2 points"),
    ],
)
def test_refusals(table, words):
    with pytest.raises(lehr.InputError, match=words):
        read(table, "f(1)")
