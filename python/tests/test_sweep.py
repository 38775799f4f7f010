import json
import os
import signal
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import lehr

posix = pytest.mark.skipif(os.name == "nt", reason="it needs signals and resource limits")


def test_the_table(escape, escape_value):
    with pytest.warns(lehr.ShortfallWarning, match=r"2 of 6 combinations failed, first sigma=1, price=log\(-1\)"):
        table = lehr.sweep(escape, {"sigma": range(1, 3), "price": [0.5, "log(-1)", "2*1"]}, at=[{"x": 0}, {"x": 0.5}])
    assert table["sigma"].tolist() == [1, 1, 1, 2, 2, 2]
    assert table["status"].tolist() == ["certified", "failed", "certified"] * 2
    expected = escape_value(np.array([0, 0.5]), np.array([1, 2])[:, None, None], np.array([0.5, np.nan, 2])[:, None])
    assert_allclose(table["value"], expected.reshape(6, 2), rtol=2e-4)
    assert_allclose(table.to_xarray()["value"].sel(sigma=2, price="2*1"), expected[1, 2], rtol=2e-4)
    assert len(table.plot("u", probe=1).axes[0].lines) == 2 and "failed" in repr(table)
    table.save("table.csv")
    assert len(Path("table.csv").read_text().splitlines()) == 13


def test_a_parameter_may_have_the_name_of_a_column(escape, escape_value):
    escape["parameters"] = {"sigma": 1, "value": 1, "price": "value"}
    table = lehr.sweep(escape, {"value": [1, 2]}, at={"x": 0})
    assert_allclose(table["value"], escape_value(0, price=table["value_"]), rtol=2e-4)
    assert_array_equal(table.to_xarray()["value_"], table["value"])


def test_means_are_columns():
    # An Ornstein-Uhlenbeck process settles around its target.
    model = {
        "parameters": {"target": 0},
        "states": {"x": {"range": [-8, 8], "boundary": "reflect"}},
        "dynamics": {"dx": "(target - x)*dt + dW"},
        "minimize": {"running": "x^2", "discount": 1},
    }
    table = lehr.sweep(model, {"target": [1, 2]}, at={"x": 0}, mean="x")
    assert_allclose(table["mean(x)"], [1, 2], rtol=1e-3)
    assert "mean(x)" in repr(table)


def test_an_mdp_on_an_executor():
    with ThreadPoolExecutor(2) as threads:
        problem = lehr.MDP([[1]], [[[1]]])
        table = lehr.sweep(problem, {"factor": [0.5, 0.75, 0.9]}, at={"state": 0}, executor=threads)
        assert_allclose(table["value"], [2, 4, 10])
        with pytest.raises(lehr.InputError, match='did you mean "factor"'):
            lehr.sweep(problem, {"factr": [0.5]}, factor=0.5, executor=threads)


def test_a_lost_task_costs_only_its_rows(escape):
    class Lossy(ThreadPoolExecutor):
        def submit(self, function, *args):
            if args[-1] != "2/3":
                return super().submit(function, *args)
            lost = Future()
            lost.set_exception(ConnectionError("gone"))
            return lost

    with Lossy() as executor, pytest.warns(lehr.ShortfallWarning, match=r"(?s)price=2.*gone"):
        table = lehr.sweep(escape, {"price": [1, 2, 3]}, at={"x": 0}, executor=executor)
    assert table["price"].tolist() == [1, 3]
    assert np.isnan(table.to_xarray()["value"]).values.tolist() == [False, True, False]


@posix
def test_dask_with_a_killed_worker(escape, escape_value):
    vary, at = {"sigma": np.linspace(0.8, 1.5, 10), "price": np.linspace(0.5, 2, 20)}, {"x": 0.3}
    plain = lehr.sweep(escape, vary, at=at)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        victim, executor, done = next(iter(client.run(os.getpid).values())), client.get_executor(), []
        submit = executor.submit

        def count(future):
            done.append(future)
            if len(done) == 50:
                os.kill(victim, signal.SIGKILL)

        def watched(*args):
            future = submit(*args)
            future.add_done_callback(count)
            return future

        executor.submit = watched
        table = lehr.sweep(escape, vary, at=at, executor=executor)
        assert len(done) > 50 and victim not in client.run(os.getpid).values()
    assert len(table) == 200
    assert np.all(abs(table["value"] - plain["value"]) <= table["error"])
    assert_allclose(table["value"], escape_value(0.3, table["sigma"], table["price"]), rtol=2e-4)


@pytest.fixture
def command(binary, escape):
    Path("escape.toml").write_text(tomli_w.dumps(escape))
    return [binary, "sweep", "escape.toml", "--vary", "price=1:2:300", "--at", "x=0", "--json", "--threads", "1"]


def values(output):
    return [run["probes"][0]["value"] for run in json.loads(output)["runs"]]


@posix
def test_a_killed_sweep_resumes(command):
    journal, saving = Path("out.npz.journal"), [*command, "-o", "out.npz"]
    with subprocess.Popen(saving, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (journal.exists() and journal.read_bytes().count(b"\n") > 10):
            time.sleep(0.001)
        process.kill()
    finished = [json.loads(line) for line in journal.read_bytes().split(b"\n")[1:-1]]
    assert 10 <= len(finished) < 300 and not Path("out.npz").exists()

    output = subprocess.check_output(saving)
    assert json.loads(output)["resumed"] == len(finished)
    assert json.loads(output)["runs"][: len(finished)] == finished  # down to the seconds that each took
    assert values(output) == values(subprocess.check_output(command))
    assert sorted(os.listdir()) == ["escape.toml", "out.npz"]


@posix
@pytest.mark.parametrize(("blocks", "message", "least"), [(8, "cannot keep the journal", 5), (400, "cannot write out.npz", 300)])
def test_a_full_disk_damages_nothing(command, blocks, message, least):
    Path("out.npz").write_text("an older result")
    saving = [*command, "-o", "out.npz"]
    full = subprocess.run(["sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh", *saving], capture_output=True, text=True)
    assert full.returncode == 1 and message in full.stderr
    assert Path("out.npz").read_text() == "an older result"
    assert sorted(os.listdir()) == ["escape.toml", "out.npz", "out.npz.journal"]

    output = subprocess.check_output(saving)
    assert json.loads(output)["resumed"] >= least
    assert lehr.load("out.npz")["value"].tolist() == values(output)
