import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quantecon.markov import DiscreteDP
from scipy import sparse

import lehr


def random_arrays(seed):
    """Return R[s, a] with some actions unavailable, Q[s, a, s'] with many zeros, and a discount factor."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(2, 60), rng.integers(2, 6)
    rewards = rng.normal(size=(states, actions))
    rewards[:, 1:][rng.random((states, actions - 1)) < 0.3] = -np.inf
    weights = rng.random((states, actions, states)) * (rng.random((states, actions, states)) < 0.2)
    weights[..., rng.integers(states)] += 0.01
    return rewards, weights / weights.sum(-1, keepdims=True), rng.choice([0.5, 0.9, 0.99])


@pytest.mark.parametrize("seed", range(6))
def test_quantecon_agrees(seed):
    rewards, transitions, beta = random_arrays(seed)
    dense = DiscreteDP(rewards, transitions, beta)
    theirs = dense.solve("policy_iteration")
    s, a = np.random.default_rng(seed).permutation(np.argwhere(np.isfinite(rewards))).T
    for problem in (
        dense,
        DiscreteDP(rewards[s, a], sparse.csr_matrix(transitions[s, a]), beta, s, a),
        lehr.MDP(R=rewards, Q=transitions, beta=beta),
        lehr.MDP(rewards[s, a], transitions[s, a], beta, s, a),
        lehr.MDP(rewards[s, a], sparse.coo_array(transitions[s, a]), beta, s, a),
    ):
        ours = lehr.solve(problem)
        assert_allclose(ours.values, theirs.v, rtol=0, atol=1e-8)
        assert_array_equal(ours.policy, theirs.sigma)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_pymdptoolbox_agrees():
    transitions, rewards = mdptoolbox.example.forest(S=7)
    by_transition = np.random.default_rng(1).normal(size=transitions.shape)
    thin = [sparse.csr_matrix(p) for p in transitions]
    for dense, forms in (
        (rewards, [rewards, sparse.csr_matrix(rewards)]),
        (rewards[:, 0], [rewards[:, 0]]),
        (by_transition, [by_transition, [sparse.csr_matrix(r) for r in by_transition]]),
    ):
        theirs = mdptoolbox.mdp.PolicyIteration(transitions, dense, 0.9)
        theirs.run()
        for problem in [theirs, *(lehr.MDP(R=r, P=p, beta=0.9) for r in forms for p in (transitions, tuple(transitions), thin))]:
            assert_allclose(lehr.solve(problem).values, theirs.V, rtol=0, atol=1e-8)


@pytest.mark.parametrize("shape", [(3, 3), (3, 3, 3)])
def test_qlearning_keeps_its_rewards_as_given(shape):
    rng = np.random.default_rng(2)
    transitions, rewards = rng.multinomial(8, [1 / 3] * 3, size=(3, 3)) / 8, rng.normal(size=shape)
    theirs = mdptoolbox.mdp.PolicyIteration(transitions, rewards, 0.9)
    theirs.run()
    assert_allclose(lehr.solve(mdptoolbox.mdp.QLearning(transitions, rewards, 0.9)).values, theirs.V, atol=1e-7)


def test_other_objectives_are_refused_by_name():
    forest = mdptoolbox.example.forest()
    for solver in (mdptoolbox.mdp.FiniteHorizon(*forest, 0.9, 3), mdptoolbox.mdp.RelativeValueIteration(*forest)):
        with pytest.raises(lehr.InputError, match=type(solver).__name__):
            lehr.solve(solver)


def test_a_mixed_policy_as_xarray():
    # With no future, the policy is the softmax of the rewards.
    problem = lehr.MDP([[0, np.log(3), -np.inf], [0, 0, np.log(2)]], np.full((2, 3, 2), 0.5), 0)
    table = lehr.solve(problem, tau=1).to_xarray()["probability"]
    assert table.dims == ("state", "choice")
    assert_allclose(table, [[0.25, 0.75, 0], [0.25, 0.25, 0.5]])
    for policy in (table, table.T):
        assert_allclose(lehr.compare(problem, policy).to_xarray()["value"], [0.75 * np.log(3), 0.5 * np.log(2)])


def test_an_infinite_value_keeps_its_sign(tmp_path):
    path = tmp_path / "trap.csv"
    path.write_text("state,action,next,probability,reward\na,leave,end,1,2\na,fall,trap,1,0\ntrap,stay,trap,1,-1\n")
    at = [{"state": "a"}, {"state": "trap"}]
    solution = lehr.solve(path, factor=1, at=at)
    assert solution.value(state=["a", "trap"]).tolist() == [2, -np.inf] and "-inf" in repr(solution)
    assert solution.simulate(paths=10).value.tolist() == [2, -np.inf]
    assert lehr.compare(path, {"a": "leave"}, factor=1, at=at).optimum.tolist() == [2, -np.inf]


def test_sparse_input_stays_sparse():
    n = 100_000  # dense, P would take 80 GB
    solution = lehr.solve(lehr.MDP(R=np.ones(n), P=[sparse.eye(n, format="csr")], beta=0.5))
    assert_allclose(solution.values, 2)


def test_compare_takes_any_form_of_policy():
    rewards, transitions, beta = random_arrays(0)
    problem, first = DiscreteDP(rewards, transitions, beta), np.zeros(len(rewards), dtype=int)
    for policy in (first, first.astype(float), first > 0, dict(enumerate(first)), np.eye(rewards.shape[1])[first]):
        assert_allclose(lehr.compare(problem, policy).to_xarray()["value"], problem.evaluate_policy(first), atol=1e-6)


def test_labels(tmp_path):
    path = tmp_path / "trip.csv"
    path.write_text('state,action,next,probability,cost\n"<a>, $_$",walk,b,1,2\n"<a>, $_$",ride,end,1,9\nb,walk,end,1,3\n')
    solution = lehr.solve(path, factor=1, at={"state": "<a>, $_$"})
    assert solution.value(state=["end", "<a>, $_$"]).tolist() == [0, 5]
    assert solution.action(state="b") == {"action": "walk"}
    assert solution.to_xarray()["value"].sel(state="b") == 3
    assert "<a>" not in solution._repr_html_()
    solution.plot().savefig("labels.png")
    assert lehr.compare(path, {"<a>, $_$": "ride", "b": "walk"}, factor=1, at={"state": "<a>, $_$"}).loss == pytest.approx([4])
    with pytest.raises(lehr.InputError, match="as a dict"):  # a label such as "5" need not be the sixth
        lehr.compare(path, solution.policy, factor=1)
    with pytest.raises(lehr.InputError, match="no state 'c'"):
        solution.value(state="c")


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (lehr.MDP(R=[[1]], beta=0.5), "either Q"),
        (lehr.MDP([[1]], [[[0.5]]], 0.5), "sum"),
        (lehr.MDP([[1], [1, 2]], [[[1]]], 0.5), "R is not an array"),
        (lehr.MDP([1], sparse.eye(1), 0.5), "s_indices"),
        (lehr.MDP(R=[1, 2, 3], P=[sparse.eye(2)], beta=0.5), "R needs the shape"),
        (lehr.MDP([[1]], [[[1]]]), "factor"),
        (42, "type int"),
    ],
)
def test_bad_arrays_are_refused(problem, message):
    with pytest.raises(lehr.InputError, match=message):
        lehr.solve(problem)


def test_a_horizon_agrees_with_pymdptoolbox():
    transitions, rewards = mdptoolbox.example.forest(S=6)
    theirs = mdptoolbox.mdp.FiniteHorizon(transitions, rewards, 0.9, 8)
    theirs.run()
    ours = lehr.solve(lehr.MDP(R=rewards, P=transitions, beta=0.9), horizon=8, time=3)
    assert ours.time == 3
    assert_allclose(ours.values, theirs.V[:, 3])
    assert_allclose(ours.value(state=np.arange(6)[:, None], t=np.arange(9)), theirs.V)
    assert_array_equal(ours.action(state=np.arange(6)[:, None], t=np.arange(8))["action"], theirs.policy)
    assert_allclose(ours.to_xarray()["values"].T, theirs.V)
    assert_allclose(ours.simulate(at={"state": 5}, time=7).value, theirs.V[5, 7])


def test_the_average_has_relative_values():
    # Sowing and reaping averages 2, and starts half a harvest behind.
    field = lehr.MDP([[1, 0], [4, -np.inf]], [[[1, 0], [0, 1]], [[1, 0], [1, 0]]])
    best = lehr.solve(field, average=True, mean="state")
    assert_allclose(best.values, [2, 2])
    assert_allclose([best.relative(), best.relative(state=[0, 1]), best.to_xarray()["relative"]], [[-1, 1]] * 3)
    assert_allclose(best.means["state"], 0.5)
    assert_allclose(lehr.compare(field, [0, 0], average=True, at={"state": 0}).loss, 1)
    assert_allclose(lehr.sweep(field, {"tau": [0]}, average=True)["relative"], [[-1, 1]])
    logit = lehr.solve(field, horizon=1, tau=1, entropy="shannon")
    assert logit.entropy == "shannon"
    assert_allclose(logit.values, [np.log(1 + np.e), 4])
    with pytest.raises(lehr.InputError, match="long-run average"):
        logit.relative()
