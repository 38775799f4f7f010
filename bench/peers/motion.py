"""scikit-fmm's second-order fast marching, and hj_reachability at its highest accuracy."""

import functools
import math
from typing import Any

import hj_reachability as hj
import jax.numpy as jnp
import numpy as np
import skfmm
from scipy.ndimage import map_coordinates

from race import Race, Values

WALKERS = [(-1.2, 0.1), (-0.8, -0.3), (-0.3, 0.55)]
CARTS = [(0.0, 0.8), (0.5, 1.1), (-0.6, 0.5), (0.3, -1.2)]


def detour_exact(p: Values) -> list[float]:
    """A tangent, an arc and a tangent; the pillar hides the goal from every walker."""
    radius, lengths = p["radius"], []
    for x, y in WALKERS:
        ends = math.hypot(x, y), 1.1
        arc = abs(math.atan2(y, x)) - sum(math.acos(radius / end) for end in ends)
        lengths.append(sum(math.sqrt(end**2 - radius**2) for end in ends) + radius * arc - p["goal"])
    return lengths


def detour_rival(p: Values, n: int) -> list[float]:
    h = 0.25 / n
    x, y = np.ogrid[-1.5 : 1.5 + h / 2 : h, -1 : 1 + h / 2 : h]
    front = np.ma.MaskedArray(np.hypot(x - 1.1, y) - p["goal"], x**2 + y**2 < p["radius"] ** 2)
    distance = np.ma.filled(skfmm.distance(front, dx=h, order=2), 9)
    return list(map_coordinates(distance, np.add(WALKERS, [1.5, 1]).T / h, order=1))


class Cart(hj.ControlAndDisturbanceAffineDynamics):
    def open_loop_dynamics(self, state: Any, time: float) -> Any:
        return jnp.array([state[1], 0.0])

    def control_jacobian(self, state: Any, time: float) -> Any:
        return jnp.array([[0.0], [1.0]])

    disturbance_jacobian = control_jacobian


@functools.cache
def cart(gust: float) -> Cart:
    return Cart("max", "min", *(hj.sets.Box(jnp.array([-most]), jnp.array([most])) for most in (1.0, gust)))


def safety_exact(p: Values) -> list[float]:
    """The farther of the start, and the point where full braking against the worst gust ends."""
    return [1 - max(abs(x), abs(x + v * abs(v) / (2 * (1 - p["gust"])))) for x, v in CARTS]


def safety_rival(p: Values, n: int) -> list[float]:
    grid = hj.Grid.from_lattice_parameters_and_boundary_conditions(hj.sets.Box(np.full(2, -2.0), np.full(2, 2.0)), (n, n))
    settings = hj.SolverSettings.with_accuracy("very_high", hamiltonian_postprocessor=hj.solver.backwards_reachable_tube)
    value = hj.step(settings, cart(p["gust"]), grid, 0.0, 1 - jnp.abs(grid.states[..., 0]), -3.0, progress_bar=False)
    return list(map_coordinates(np.array(value, float), (np.array(CARTS).T + 2) / 4 * (n - 1), order=3))


RACES = {
    "detour": Race("detour", [f"x={x},y={y}" for x, y in WALKERS], 1e-3, ["radius", "goal"], detour_exact, detour_rival),
    "safety": Race("safety", [f"x={x},v={v}" for x, v in CARTS], 2e-3, ["gust"], safety_exact, safety_rival),
}
