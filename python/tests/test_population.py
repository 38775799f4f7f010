import numpy as np
import pytest

import lehr

# The law is normal, with the mean m and the variance s^2/2. The value is that of a linear reward.
WANDER = {
    "parameters": {"s": 0.5, "rho": 1},
    "states": {"x": {"range": [-np.inf, np.inf], "start": 1}},
    "dynamics": {"dx": "(m - x)*dt + s*dW"},
    "maximize": {"running": "x", "discount": "rho"},
    "equilibrium": {"m": {"guess": 0, "condition": "mean(exp(x)) == 2"}},
}


def test_unknowns_statistics_and_the_law():
    solution, mean = lehr.solve(WANDER, stat="quantile(x, 0.5)"), np.log(2) - 0.5**2 / 4
    assert solution.equilibrium["m"] == pytest.approx(mean, abs=2 * solution.equilibrium_errors["m"] + 1e-9)
    assert solution.stats["quantile(x, 0.5)"] == pytest.approx(mean, abs=2e-4)
    law = solution.law
    assert law.marginal("x") @ law.states["x"] == pytest.approx(mean, abs=1e-3)
    assert law.error < 1e-3
    assert solution.paths == {}


def test_derivatives_follow_the_unknowns():
    solution = lehr.solve(WANDER, at=[{"x": 1}, {"x": 2}], derivative="x")
    assert solution.derivative("x") == pytest.approx([0.5, 0.5], rel=1e-3)
    assert solution.derivative("s") == pytest.approx([-0.125, -0.125], rel=2e-3)  # the value is (x + m)/2
    jacobian = solution.derivative(["x", "s"], x=[[0, 1, 2]])
    assert jacobian == pytest.approx(np.tile([0.5, -0.125], (1, 3, 1)), rel=2e-3)
    assert 0 <= solution.derivative_error("s", x=1) < 1e-3
    with pytest.raises(lehr.InputError, match="sigma"):
        solution.derivative("sigma")


def test_a_sweep_has_a_column_for_each_figure():
    table = lehr.sweep(WANDER, {"s": [0.5, 1]}, at={"x": 1}, stat="mean(x)", derivative="x")
    assert table["m"] == pytest.approx(np.log(2) - np.array([0.5, 1]) ** 2 / 4, rel=1e-3)
    assert table["mean(x)"] == pytest.approx(table["m"], rel=1e-3)
    assert table["d/d(x)"] == pytest.approx([0.5, 0.5], rel=1e-3)
