"""Draw a value, and a model that it solves, for random_models.py."""

import random
from typing import NamedTuple

import numpy as np
import sympy as sp  # type: ignore[import-untyped]
from sympy.printing.str import StrPrinter  # type: ignore[import-untyped]

T, Z, ON = sp.symbols("time z on", real=True)  # the time, the regime, and 1 where it is best to continue
BOUNDARIES = ["exit", "exit", "reflect", "slope", "periodic", "constrain", "line", "log", "half"]


class Printer(StrPrinter):  # type: ignore[misc]
    """Spells an expression as a model file does."""

    def _print_Function(self, e: sp.Expr) -> str:
        return f"{type(e).__name__.lower()}({self.stringify(e.args, ', ')})"

    _print_Min = _print_Max = _print_Function

    def _print_Exp1(self, e: sp.Expr) -> str:
        return "exp(1)"


text = Printer().doprint


class Draw(random.Random):
    """Random numbers with two decimals, which print exactly."""

    def number(self, lo: float, hi: float) -> sp.Rational:
        return sp.Rational(round(self.uniform(lo, hi) * 100), 100)

    def signed(self, lo: float, hi: float) -> sp.Rational:
        return self.choice([-1, 1]) * self.number(lo, hi)

    def chance(self, p: float) -> bool:
        return self.random() < p


class Axis:
    """One state: its range, its uncontrolled motion, and shapes that respect its boundary."""

    def __init__(self, draw: Draw, name: str) -> None:
        self.draw, self.x, self.kind = draw, sp.Symbol(name, real=True), draw.choice(BOUNDARIES)
        x, kind = self.x, self.kind
        self.lo = draw.number(-2, 1)
        self.hi = self.lo + draw.number(1, 3)
        self.slope = draw.signed(0.2, 1) if kind == "slope" else 0
        self.gain = sp.Integer(1)  # multiplies what an action adds to the drift
        self.noise = draw.choice([draw.number(0.3, 1), draw.number(0.3, 1), draw.number(0.05, 0.3)])
        self.drift = draw.number(-1, 1) * self.wave()
        if kind == "constrain":
            y = (x - self.lo) / (self.hi - self.lo)
            self.drift, self.gain = draw.number(0.5, 2) * (draw.number(0.3, 0.7) - y), y * (1 - y)
            self.noise *= sp.sqrt(sp.Max(y * (1 - y), 0))
        elif kind == "log":
            self.lo, self.hi, self.gain = 0, sp.oo, x
            self.drift, self.noise = -draw.number(0.3, 1) * x * sp.log(x), self.noise * x / 2
        elif kind in ("line", "half"):
            self.lo, self.hi = (-sp.oo if kind == "line" else 0), sp.oo
            self.drift = draw.number(0.3, 1.5) * (draw.number(0, 1) - x)
        elif draw.chance(0.3):
            self.noise *= 1 + self.wave() / 3
        self.window = {"log": (0.4, 2.5), "line": (-1.5, 1.5), "half": (0, 2)}.get(kind) or (self.lo, self.hi)

    def wave(self) -> sp.Expr:
        turn = 2 * sp.pi * (self.x - self.lo) / (self.hi - self.lo)
        return sp.sin(turn + self.draw.number(0, 6))

    def shape(self) -> sp.Expr:
        draw, x = self.draw, self.x
        if self.kind == "periodic":
            return self.wave()
        if self.kind in ("reflect", "slope"):
            return sp.cos(draw.choice([1, 1, 2]) * sp.pi * (x - self.lo) / (self.hi - self.lo))
        y = sp.log(x) if self.kind == "log" else x
        k, c = draw.number(0.5, 2), draw.number(-1, 1)
        return draw.choice([sp.sin(k * y + c), sp.tanh(k * y + c), sp.exp(-k * (y - c) ** 2), sp.sqrt(1 + (y - c) ** 2)])

    def moved(self, size: sp.Expr) -> sp.Expr:
        """Return where a move of some size aims."""
        if self.kind == "constrain":  # it never passes an end
            return self.x + size * (self.x - self.lo) * (self.hi - self.x) / (self.hi - self.lo)
        return self.x * sp.exp(size) if self.kind == "log" else self.x + size

    def after(self, value: sp.Expr, size: float) -> sp.Expr:
        """Return the value after such a move, with what the boundary charges."""
        aim = self.moved(size)
        to = sp.Max(self.lo, sp.Min(self.hi, aim)) if self.kind in ("reflect", "slope") else aim
        return value.subs(self.x, to) + self.slope * (aim - to)

    def probe(self) -> float:
        lo, hi = self.window
        return float(lo + (hi - lo) * self.draw.uniform(0.05, 0.95))


class Action(NamedTuple):
    kind: str
    entry: str  # under [actions]
    push: sp.Expr  # what it adds to the drift
    cost: sp.Expr
    least: sp.Expr  # of p*push + cost, with the entropy term
    best: sp.Expr | None = None  # the action that attains it, if that is smooth in p


def draw_action(draw: Draw, u: sp.Symbol, p: sp.Symbol, tau: sp.Rational) -> Action:
    k, m = draw.number(0.5, 2), draw.number(0.3, 1.5)
    interval = f"range = [{-float(m)}, {float(m)}]"
    kinds = ["finite", "normal", "box", "free", "bang", "concave", "wave", "cosh", "quartic", "half"]
    kind = draw.choice(["finite", "normal", "bang"] if tau else kinds)
    if kind == "finite":
        values = [-m, sp.Integer(0), m / 2]
        q = [p * a + k * a**2 / 2 for a in values]
        least = sp.Min(*q, evaluate=False)
        if tau:
            least -= tau * sp.log(sum(sp.exp((least - e) / tau) for e in q) / 3)
        return Action(kind, f"values = {[float(a) for a in values]}", u, k * u**2 / 2, least)
    if kind == "normal":
        stiff = k + tau / m**2
        least = -(p**2) / (2 * stiff) + (tau / 2 * sp.log(stiff * m**2 / tau) if tau else 0)
        return Action(kind, f"normal = [0, {float(m)}]", u, k * u**2 / 2, least, -p / stiff)
    if kind == "bang":
        s = sp.Max(m * sp.Abs(p) / (tau or 1), sp.Rational(1, 10**6))
        least = -tau * (s + sp.log((1 - sp.exp(-2 * s)) / (2 * s))) if tau else -m * sp.Abs(p)
        return Action(kind, interval, u, 0, least)
    if kind == "concave":
        return Action(kind, interval, u, -k * u**2, -m * sp.Abs(p) - k * m**2)
    if kind == "wave":
        return Action(kind, 'range = [0, "2*pi"]', sp.cos(u), m * sp.sin(u), -sp.sqrt(p**2 + m**2))
    entry, cost, best = {
        "box": (interval, k * u**2 / 2, sp.Max(-m, sp.Min(m, -p / k))),
        "free": ("range = [-inf, inf]", k * u**2 / 2, -p / k),
        "half": ("range = [0, inf]", k * u**2 / 2, sp.Max(0, -p / k)),
        "cosh": ("range = [-inf, inf]", sp.cosh(u), -sp.sign(p) * sp.log(sp.Abs(p) + sp.sqrt(p**2 + 1))),
        "quartic": ("range = [-inf, inf]", u**4 / 4, -sp.sign(p) * sp.Abs(p) ** sp.Rational(1, 3)),
    }[kind]
    return Action(kind, entry, u, cost, p * best + cost.subs(u, best), None if kind == "quartic" else best)


class Move(NamedTuple):
    kind: str
    axis: int
    to: sp.Expr
    shock: str  # its entry under [shocks]
    timing: sp.Expr  # the rate of a jump, or the time between the dates of an event
    amount: sp.Expr  # of an event


class Model:
    """A random value, and a problem in at most `most` states that it solves."""

    def __init__(self, seed: int, most: int, moving: bool = False) -> None:
        draw = Draw(seed)
        n = min(most, draw.choice([1, 1, 1, 1, 2, 2, 2, 2, 3]))
        self.axes = axes = [Axis(draw, name) for name in "abc"[:n]]
        xs = [a.x for a in axes]
        self.tol = draw.choice({1: [1e-4, 1e-4, 1e-6], 2: [1e-3, 1e-3, 1e-4], 3: [1e-2, 3e-3]}[n])
        self.tau = draw.choice([0, 0, 0, draw.number(0.05, 0.5)])
        self.horizon = draw.number(0.3, 2) if draw.chance(0.25) else None
        self.discount = draw.choice([draw.number(0.02, 0.1), draw.number(0.2, 1.5)])
        self.sign = draw.choice([1, -1])
        self.tags = [a.kind for a in axes] + ["tau"] * bool(self.tau) + ["horizon"] * bool(self.horizon)

        def term() -> sp.Expr:
            return draw.signed(0.3, 1) * sp.prod(a.shape() for a in draw.sample(axes, draw.randint(1, n)))

        v = draw.number(-1, 1) + sum(draw.signed(0.3, 1) * a.shape() + a.slope * a.x for a in axes)
        v += term() * (sp.cos(draw.number(0.5, 3) * T) if self.horizon else 1)
        self.rates, jumps = None, 0
        if n < 3 and draw.chance(0.2):
            self.tags.append("regimes")
            self.rates, step = [float(draw.number(0.1, 3)) for _ in range(2)], term()
            v += Z * step
            jumps = (sp.nsimplify(self.rates[0]) * (1 - Z) - sp.nsimplify(self.rates[1]) * Z) * step

        # Stopping is best where edge <= 0. The value meets the payoff smoothly, and its curvature jumps there.
        self.stop, self.edge, slack = None, sp.Integer(1), 0
        if draw.chance(0.25):
            self.tags.append("stop")
            self.stop, self.edge = v, term() + draw.number(0, 0.3)
            v, slack = v - ON * self.edge**2, (1 - ON) * draw.number(0.1, 1)
        self.value = v

        self.noise = sp.diag(*[a.noise for a in axes])
        if n > 1 and draw.chance(0.4):
            rho = draw.choice([draw.signed(0.2, 0.9), draw.signed(0.2, 0.9), sp.Integer(1)])
            self.tags.append("rank-one" if rho == 1 else "correlated")
            self.noise[1, 0], self.noise[1, 1] = rho * axes[1].noise, sp.sqrt(1 - rho**2) * axes[1].noise
        elif axes[-1].kind in ("periodic", "line", "log", "constrain") and draw.chance(0.25):
            self.tags.append("noiseless")
            self.noise[-1, -1] = 0
        if self.horizon and draw.chance(0.5):
            self.discount = 0
        elif axes[0].kind == "exit" and draw.chance(0.3):
            self.tags.append("undiscounted")
            self.discount = 0
        self.inside: sp.Expr | None = None
        if n == 2 and all(a.kind == "exit" for a in axes) and draw.chance(0.7):
            self.tags.append("curved")
            self.inside = sp.Add(*(((2 * a.x - a.lo - a.hi) / (a.hi - a.lo)) ** 2 for a in axes))

        cov = self.noise * self.noise.T
        self.lets, self.actions, self.best, self.extra = {}, {}, {}, [None] * n
        self.drift = [a.drift for a in axes]
        f = self.discount * v - v.diff(T) - jumps + slack
        for i, a in enumerate(axes):
            f -= a.drift * v.diff(a.x) + sum(cov[i, j] * v.diff(a.x, xs[j]) for j in range(n)) / 2
            u, p = sp.symbols(f"u{i} p{i}", real=True)
            if draw.chance(0.7):
                action = draw_action(draw, u, p, self.tau)
                self.tags.append("u:" + action.kind)
                self.lets[p], self.actions[u] = a.gain * v.diff(a.x), action.entry
                self.drift[i] += a.gain * action.push
                f += action.cost - action.least
                if action.best is not None:
                    self.best[u] = action.best.subs(p, self.lets[p])
            if not self.tau and draw.chance(0.15):  # an action sets the variance of one more noise
                self.tags.append("controlled-noise")
                s, q = sp.symbols(f"s{i} q{i}", real=True)
                self.lets[q], self.actions[s] = a.gain**2 * v.diff(a.x, 2) / 2, "range = [0, 0.5]"
                self.extra[i] = a.gain * sp.sqrt(s)
                best = sp.Max(0, sp.Min(sp.S.Half, sp.Rational(1, 4) - q / 4))
                f += 2 * (s - sp.Rational(1, 4)) ** 2 - q * best - 2 * (best - sp.Rational(1, 4)) ** 2
        self.running = f
        self.moves: list[Move] = []
        if moving:
            self.add_moves(Draw(f"moves {seed}"))

        self.probes: list[dict[sp.Symbol, float]] = []
        wanted = draw.choice([1, 3])
        while len(self.probes) < wanted:
            at = {a.x: a.probe() for a in axes} | {Z: draw.randint(0, 1), T: 0}
            if self.inside is None or self.inside.subs(at) < 0.9:
                self.probes.append(at | {ON: int(bool(self.edge.subs(at) > 0))})

    def add_moves(self, draw: Draw) -> None:
        """Add jumps and events, and pay for them whatever leaves the value as it is."""
        value = self.value if self.stop is None else self.stop - sp.Max(self.edge, 0) ** 2
        kinds = ["jump"] * draw.choice([1, 1, 2]) if not self.horizon else draw.choice([["jump"], ["event"], ["event", "jump"]])
        for k, kind in enumerate(kinds):
            i, shock = draw.randrange(len(self.axes)), sp.Symbol(f"Y{k}", real=True)
            a, lo = self.axes[i], draw.number(-0.6, 0.1)
            hi = lo + draw.number(0.1, 0.7)
            smooth = self.stop is None and a.kind not in ("reflect", "slope", "constrain")
            law, outcomes = f"values = [{float(lo)}, {float(hi)}], weights = [1, 3]", [(lo, 0.25), (hi, 0.75)]
            if smooth and draw.chance(0.5):
                nodes, weights = np.polynomial.legendre.leggauss(10)
                law = f"uniform = [{float(lo)}, {float(hi)}]"
                outcomes = [(float(lo + (hi - lo) * (x + 1) / 2), float(w / 2)) for x, w in zip(nodes, weights, strict=True)]
            gain = sum(w * a.after(value, y) for y, w in outcomes) - value
            move = Move(kind, i, a.moved(shock), f"{shock} = {{ {law} }}", draw.number(0.2, 3), -gain)
            if kind == "jump":
                move = move._replace(timing=move.timing * (1 + sp.tanh(a.shape()) ** 2 * draw.randint(0, 1)))
                self.running -= move.timing * gain
            else:
                move = move._replace(timing=(self.horizon or 0) / draw.randint(1, 4))
            self.moves.append(move)
            self.tags.append(f"{kind}:{law.split()[0]}")


class Units:
    """A restatement: a state is scale*x + shift, an amount is worth*v + base, and a time is clock*t."""

    def __init__(self, seed: int, model: Model, change: bool) -> None:
        draw = Draw(f"units {seed}")
        self.scale, self.shift = [1.0] * len(model.axes), [0.0] * len(model.axes)
        self.worth, self.base, self.clock, self.tags = 1.0, 0.0, 1.0, []
        if not change:
            return
        i, kind = draw.randrange(len(model.axes)), draw.choice(["scale", "scale", "shift", "worth", "base", "clock"])
        if kind == "shift" and model.axes[i].kind != "log":
            size = self.shift[i] = 1e6
        elif kind in ("scale", "shift"):
            kind, size = "scale", draw.choice([1e-6, 1e9])
            self.scale[i] = size
        else:
            size = draw.choice({"worth": [1e-12, 1e12], "base": [1e3], "clock": [31557600.0]}[kind])
            setattr(self, kind, size)
        self.tags = [f"{kind}={size:g}"]


def write(m: Model, units: Units) -> tuple[str, list[str]]:
    """Return the model's file, and the flags that solve it."""
    worth, clock = m.sign * units.worth, units.clock

    def amount(e: sp.Expr) -> str:
        return f'"{worth!r}*({text(e)} + {units.base!r})"'

    states, lets, dynamics = [], [], []
    for i, a in enumerate(m.axes):
        name, scale, shift = str(a.x).upper(), units.scale[i], units.shift[i]
        entry = f"range = [{float(a.lo) * scale + shift!r}, {float(a.hi) * scale + shift!r}]"
        if a.kind == "slope":
            entry += f", boundary = {{ slope = {float(a.slope) * worth / scale!r} }}"
        elif a.kind in ("reflect", "periodic", "constrain"):
            entry += f', boundary = "{a.kind}"'
        elif a.kind == "log":
            entry += ', spacing = "log"'
        states.append(f"{name} = {{ {entry} }}")
        lets.append(f'{a.x} = "({name} - {shift!r})/{scale!r}"')
        noises = [f"({text(e)})*dW{j}" for j, e in enumerate(m.noise[i, :]) if e != 0]
        noises += [f"({text(m.extra[i])})*dZ{i}"] if m.extra[i] is not None else []
        noise = f" + ({' + '.join(noises)})/sqrt({clock!r})" if noises else ""
        noise += "".join(f" + ({text(j.to - a.x)})*dN{k}" for k, j in enumerate(m.moves) if (j.kind, j.axis) == ("jump", i))
        dynamics.append(f'd{name} = "{scale!r}*(({text(m.drift[i])})*dt/{clock!r}{noise})"')
    if m.rates:
        states.append(f"z = {{ values = [0, 1], rates = [[0, {m.rates[0] / clock!r}], [{m.rates[1] / clock!r}, 0]] }}")
    lets += [f'{name} = "{text(e)}"' for name, e in m.lets.items()]
    goal = [f'running = "{worth / clock!r}*({text(m.running)} + {float(m.discount) * units.base!r})"']
    goal.append(f"discount = {float(m.discount) / clock!r}")
    if any(a.kind in ("exit", "half") for a in m.axes):
        goal.append(f"exit = {amount(m.value)}")
    if m.horizon:
        lets.append(f'time = "t/{clock!r}"')
        goal += [f"horizon = {float(m.horizon) * clock!r}", f"terminal = {amount(m.value)}"]
    if m.stop is not None:
        lets.append(f'on = "{text(m.edge)} > 0"')
        goal.append(f"stop = {amount(m.stop)}")
    tables = {
        "states": states,
        "actions": [f"{u} = {{ {entry} }}" for u, entry in m.actions.items()],
        "let": lets,
        "dynamics": dynamics,
        "domain": [f'inside = "{text(m.inside)} < 1"'] if m.inside is not None else [],
        "minimize" if m.sign > 0 else "maximize": goal,
    }
    tables["shocks"] = [move.shock for move in m.moves]
    for k, move in enumerate(m.moves):
        name, scale, shift = str(m.axes[move.axis].x).upper(), units.scale[move.axis], units.shift[move.axis]
        if move.kind == "jump":
            tables[f"jumps.N{k}"] = [f'rate = "({text(move.timing)})/{clock!r}"']
        else:
            tables[f"events.E{k}"] = [
                f"at = {{ every = {float(move.timing) * clock!r} }}",
                f'to = {{ {name} = "{scale!r}*({text(move.to)}) + {shift!r}" }}',
                f'amount = "{worth!r}*({text(move.amount)})"',
            ]
    flags = ["--tol", repr(m.tol / (units.base or 1)), "--tau", repr(float(m.tau) * units.worth / clock)]
    for at in m.probes:
        point = [f"{str(a.x).upper()}={at[a.x] * units.scale[i] + units.shift[i]!r}" for i, a in enumerate(m.axes)]
        flags += ["--at", ",".join(point + [f"z={at[Z]}"] * bool(m.rates))]
    return "".join(f"[{name}]\n" + "\n".join(rows) + "\n\n" for name, rows in tables.items() if rows), flags
