import gc
import multiprocessing
import os
import pickle
import tomllib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import lehr
from lehr import _server

# v = x[1] x[2] + y + 1 - t, since the first two terms are martingales.
VECTOR = {
    "states": {"x": {"size": 2, "range": [0, 1]}, "y": {"range": [0, 2]}},
    "dynamics": {"dx": "0.3*dW", "dy": "0.2*dW2"},
    "minimize": {"running": 1, "horizon": 1, "terminal": "x[1]*x[2] + y", "exit": "x[1]*x[2] + y + 1 - t"},
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_values_and_actions_match_the_closed_form(escape, escape_value):
    solution = lehr.solve(escape, parameters={"price": np.float32(2)}, tol=1e-6, at={"x": 0.25})
    x = np.linspace(-1, 1, 300_000).reshape(3, -1)
    assert_allclose(solution.value(x=x), escape_value(x, price=2), atol=1e-5)
    assert_allclose(solution.action(x=[0.5, -0.2])["u"], 2 * np.tanh([1, -0.4]), atol=1e-3)
    assert abs(solution.value(x=0.25) - escape_value(0.25, price=2)) <= solution.error < 2e-6
    assert solution.status == "certified" and solution.gap < solution.error
    assert solution.value(x=[]).shape == (0,)
    assert_array_equal(solution.value(x[0, ::1000]), solution.value(x=x[0, ::1000]))
    data = solution.to_xarray()
    assert_allclose(data["value"], escape_value(data["x"], price=2), atol=1e-5)


def test_vectors_times_and_broadcasting():
    solution = lehr.solve(VECTOR, points=5)
    x, y = np.array([[0.2, 0.5], [0.9, 0.4]]), np.array([[0.1], [1.0], [1.5]])
    assert_allclose(solution.value(x=x, y=y, t=0.25), x.prod(1) + y + 0.75, atol=1e-3)
    assert_allclose(solution.value([0.5, 0.5, 1]), 2.25, atol=1e-3)
    assert solution.value(x=0.5, y=1) == solution.value([0.5, 0.5, 1, 0])
    assert solution.to_xarray()["values"].dims == ("t", "x[1]", "x[2]", "y")
    for bad in ({"x": [1, 1, 1], "y": 1}, {"x": 0.5}, {"x": 0.5, "y": 1, "z": 1}, {"x": x, "y": [1, 1, 1]}, {"x": "a", "y": 1}):
        with pytest.raises(lehr.InputError):
            solution.value(**bad)


def test_actions_at_later_times():
    # The Riccati equation gives v = x^2/(2 - t), and so u = -x/(2 - t).
    data = lehr.solve(
        {
            "states": {"x": {"range": [-1, 1]}},
            "actions": {"u": {"range": [-5, 5]}},
            "dynamics": {"dx": "u*dt + 0.3*dW"},
            "minimize": {"running": "u^2 - 0.09/(2 - t)", "horizon": 1, "terminal": "x^2", "exit": "1/(2 - t)"},
        }
    ).to_xarray()
    assert data["u"].dims == ("x",) and data["t"][-1] == 1
    assert_allclose(data["u_t"], (-data["x"] / (2 - data["t"])).T, atol=5e-3)


def test_stopping_at_later_times():
    # Waiting pays 1/2 - t, so it is best to stop from t = 1/2 on.
    model = {
        "states": {"x": {"range": [0, 1], "boundary": "reflect"}},
        "dynamics": {"dx": "dW"},
        "maximize": {"running": "0.5 - t", "horizon": 1, "stop": 0},
    }
    stop = lehr.solve(model, points=33).to_xarray()["stop_t"]
    assert not stop.sel(t=slice(0, 0.4)).any() and stop.sel(t=slice(0.6, 0.95)).all()


def test_the_model_may_be_toml_1_1(tmp_path):
    text = 'title = "\\x41"\n[states]\nx = {\n  range = [0, 1],\n}\n[dynamics]\ndx = "dW"\n[minimize]\nrunning = 1\nexit = 0\n'
    (tmp_path / "new.toml").write_text(text)
    solution = lehr.solve("new.toml")
    assert solution.model["states"] == {"x": {"range": [0, 1]}} and repr(solution).startswith("lehr.Solution: A")


@pytest.mark.parametrize("name", ["wide/own-exits", "wide/huggett", "wide/slope", "wide/perpetual-put", "flow/static"])
def test_a_dict_is_the_same_model_as_its_file(cases, name):
    path = cases / f"{name}.toml"
    from_file, from_dict = (lehr.solve(model, points=33) for model in (path, tomllib.loads(path.read_text("utf-8"))))
    assert_array_equal(from_file.values, from_dict.values)
    assert from_file.to_xarray()["value"].shape == from_file.points


def test_errors_carry_the_message(escape):
    with pytest.raises(lehr.InputError, match=r'^dynamics\.dx .*"sigam".*"sigma"'):
        lehr.solve({**escape, "dynamics": {"dx": "u*dt + sigam*dW"}})
    with pytest.raises(ValueError, match=r"^unknown keyword `tols`; did you mean `tol`\?$"):
        lehr.solve(escape, tols=1e-3)
    with pytest.raises(lehr.InputError, match=r"-missing\.toml"):
        lehr.solve("-missing.toml")
    with pytest.raises(lehr.InputError, match=r"\['running'\] is a function"):
        lehr.solve({**escape, "minimize": {"running": lambda x: x}})
    solution = lehr.solve(escape)
    with pytest.raises(lehr.InputError, match="point 2 of 2"):
        solution.value(x=[0, 3])
    assert solution.value(x=1) == pytest.approx(0, abs=1e-12)


def test_a_shortfall_warns_at_the_call(escape):
    with pytest.warns(lehr.ShortfallWarning, match="gap") as caught:
        solution = lehr.solve(escape, points=101, gap=1e-30)
    assert caught[0].filename == __file__
    assert "gap" in solution.short and "--" not in solution.short
    assert solution.reason == caught[0].message.reason == pickle.loads(pickle.dumps(caught[0].message)).reason == "rounding"
    assert lehr.solve(escape).reason is None


def test_a_result_survives_its_file_and_pickling(escape, tmp_path):
    solution = lehr.solve(escape)
    solution.save("a.npz")
    loaded = lehr.load("a.npz")
    lehr.solve(escape, parameters={"price": 5}).save("a.npz")
    copy = pickle.loads(pickle.dumps(loaded))
    assert solution.value(x=0.3) == loaded.value(x=0.3) == copy.value(x=0.3) != lehr.load("a.npz").value(x=0.3)
    assert os.listdir(tmp_path) == ["a.npz"]


def test_a_truncated_result_is_refused(escape, tmp_path):
    whole = lehr.solve(escape).arrays["value"].tobytes()
    lehr.solve(escape).save("whole.npz")
    content = (tmp_path / "whole.npz").read_bytes()
    for length in (0, 100, len(content) // 2, len(content) - 1):
        (tmp_path / "cut.npz").write_bytes(content[:length])
        with pytest.raises(lehr.InputError, match=r"cut\.npz: .*cut short"):
            lehr.load("cut.npz")
    (tmp_path / "spoiled.npz").write_bytes(content.replace(whole, whole[::-1]))
    for use in (lambda s: s.values, lambda s: s.value(x=0)):
        with pytest.raises(lehr.InputError, match="cannot read"):
            use(lehr.load("spoiled.npz"))


def test_servers_are_few_replaced_and_cleaned_up(escape):
    solution = lehr.solve(escape)
    copies = [pickle.loads(pickle.dumps(solution)) for _ in range(7)]
    expected = solution.value(x=0.5)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda s: s.value(x=0.5), copies * 3)) == {expected}
    assert len(_server._idle) <= _server.MOST_IDLE
    solution.value(x=0)
    _server._idle[-1].process.kill()
    _server._idle[-1].process.wait()
    assert solution.value(x=0.5) == expected
    process, folder = _server._idle[-1].process, solution.arrays.path.parent
    del solution
    gc.collect()
    assert process.poll() is not None and not folder.exists()


def value_at(solution, x):
    return solution.value(x=x)


@pytest.mark.skipif(os.name == "nt", reason="there is no fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_leaves_the_parent_its_solution(escape):
    solution = lehr.solve(escape)
    expected = solution.value(x=0.5)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(value_at, solution, 0.5).result() == expected
    assert solution.value(x=0.5) == expected


def test_text_stays_text(escape):
    title = '</script><b a="1">$x^$'
    solution = lehr.solve({**escape, "title": title}, at=[{"x": 0}, "x=1/2"])
    assert title in repr(solution)
    assert "&lt;/script&gt;&lt;b a=&quot;1&quot;&gt;" in solution._repr_html_()
    assert solution._repr_html_().count("<b") == 1
    assert "<html" in solution.report("page.html").read_text("utf-8")


def test_plots_show_the_solution(escape, escape_value, cases):
    value, action = lehr.solve(escape).plot().axes
    x, y = value.lines[0].get_data()
    assert (x[0], x[-1], action.get_title()) == (-1, 1, "u")
    assert_allclose(y, escape_value(x), atol=1e-3)

    ring = lehr.solve(cases / "core/annulus.toml", points=33)
    drawn = ring.plot().axes[0].collections[0].get_array()
    assert drawn.mask[128, 128] and not drawn.mask.all()
    assert ring.plot(y=0).get_suptitle() == "at y = 0"
    with pytest.raises(lehr.InputError, match="no coordinate z"):
        ring.plot("z")


def test_stopping(cases):
    put = lehr.solve(cases / "wide/perpetual-put.toml")
    ((name, threshold),) = put.thresholds[0].items()
    assert put.stop(**{name: [0.95 * threshold, 1.05 * threshold]}).tolist() == [True, False]
    assert [panel.get_title() for panel in put.plot().axes] == ["value", "stop"]


def test_simulate_and_compare(escape, escape_value):
    simulation = lehr.simulate(lehr.solve(escape, at={"x": 0}), paths=1000, sample=3, bias=0.01)
    assert abs(simulation.value[0] - escape_value(0)) < 4 * simulation.stderr[0] + simulation.bias[0]
    assert len(simulation.plot().axes[0].lines) == 3
    assert "stderr" in repr(simulation)

    idle = lehr.compare(escape, {"u": 0}, at=[{"x": 0}, {"x": 0.5}])
    assert_allclose(idle.value, [1, 0.75], atol=1e-3)  # Brownian motion leaves after 1 - x^2
    assert_allclose(idle.optimum, escape_value(np.array([0, 0.5])), atol=1e-3)
    assert_allclose(idle.to_xarray()["value"], 1 - idle.to_xarray()["x"] ** 2, atol=1e-3)
    assert len(idle.plot().axes) == 4 and "loss" in repr(idle)


def test_flow_and_study(cases):
    model, options = cases / "flow/basic-finite.toml", {"at": {"x": 0.3}, "points": 33}
    flow = lehr.flow(model, 0.5, record=np.array([1, 4]), diagnose=True, **options)
    assert_allclose(flow["temperature"], 0.5 / (1 - np.exp(-0.5 * flow["s"])), rtol=1e-5)
    assert flow.to_xarray()["value"].sel(s=4).item() == flow["value"][1, 0]
    assert flow.final.action(x=0.3)["a"] == pytest.approx(flow.trace[1]["probes"][0]["action"]["a"], abs=0.02)
    assert len(flow.plot().axes) == 2 and "regularized" in repr(flow)

    study = lehr.study(model, ["1/(1+s)"], betas=[0.5], until=20, **options)
    study.save("study.npz")
    assert lehr.load("study.npz").rates == study.rates
    assert len(study.rates) == 2 and max(study.rates.values()) < 0
    assert study.to_xarray()["loss"].dims == ("schedule", "s", "probe")
    assert study.plot().axes[0].get_yscale() == "log" and "rate" in repr(study)


@pytest.mark.filterwarnings("ignore::lehr.ShortfallWarning")
def test_learn():
    # Brownian motion in five dimensions leaves the unit ball after (1 - |x|^2)/5.
    ball = {
        "states": {"x": {"size": 5, "range": [-1, 1]}},
        "domain": {"inside": "dot(x, x) < 1"},
        "dynamics": {"dx": "dW"},
        "minimize": {"running": 1, "exit": 0},
    }
    solution = lehr.learn(ball, at={"x": 0}, tol=1e-2, iterations=3)
    assert_allclose(solution.value(x=[[0] * 5, [0.2] * 5]), [0.2, 0.16], atol=5e-3)
    assert solution.status == "estimated"
    with pytest.raises(lehr.InputError, match="no grid"):
        solution.to_xarray()


@pytest.mark.filterwarnings("ignore::lehr.ShortfallWarning")
def test_a_game_with_no_noise(cases, tmp_path):
    # Braking in full against the disturbance leaves the margin 1 - x - v^2/1.4.
    solved = lehr.solve(cases / "control/game-safety.toml", at={"x": 0.5, "v": 1.1}, tol=1e-2)
    solved.save(tmp_path / "game.npz")
    game = lehr.load(tmp_path / "game.npz")
    assert_allclose(game.value(x=[0.5, 0.1], v=[1.1, 0.7]), [0.5 - 1.21 / 1.4, 0.55], atol=0.02)
    assert game.action(x=0.5, v=1.1) == pytest.approx({"u": -1, "d": 0.3})
    assert game.opponent_stop(x=[0.5, 0.6], v=[1.1, -0.3]).tolist() == [False, True]
    assert {"value", "u", "d"} <= set(game.to_xarray())
    assert {"value", "u", "d"} <= {panel.get_title() for panel in game.plot().axes}


def test_a_wall(cases):
    maze = lehr.solve(cases / "control/wall-maze.toml", at={"x": 0.1, "y": 0.1}, tol=1e-2)
    assert maze.value(x=0.1, y=0.1) == pytest.approx(1.814911, rel=1e-2)
    assert np.isnan(maze.to_xarray(mask=False)["value"].sel(x=0.325, y=0.3, method="nearest"))


def test_moves_are_read_at_any_points():
    model = {
        "states": {"x": {"range": [-2, 2], "boundary": "reflect"}},
        "dynamics": {"dx": "0.1*dW"},
        "impulses": {"reset": {"choose": {"new": {"range": [-1, 1]}}, "to": {"x": "new"}, "amount": 0.05}},
        "minimize": {"running": "x^2", "average": True},
    }
    solution = lehr.solve(model)
    impulse = solution.impulse(x=[0.0, 1.0])
    assert impulse["name"].tolist() == ["", "reset"]
    assert np.isnan(impulse["to"]["x"][0]) and impulse["choose"]["new"][1] == pytest.approx(0, abs=1e-3)
    assert solution.relative(x=1.0) - solution.relative(x=0.0) == pytest.approx(0.05, rel=1e-3)

    del model["impulses"]
    model |= {"events": {"last": {"at": [1], "stop": "x"}}, "minimize": {"horizon": 1}}
    assert lehr.solve(model).event("last", x=[-1, 1], t=1)["stop"].tolist() == [True, False]
