package learn

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sde"
	"github.com/lehr-solver/lehr/internal/vec"
)

// The length of a path's steps.
const (
	driftPerStep      = 0.1  // how far the drift may move the state, in scales of the domain
	variancePerStep   = 0.04 // the variance that the noise may add, in those scales squared
	jumpsPerStep      = 0.2  // the most rate of all jumps times Δt
	closedLoopPerStep = 0.5  // the most rate of the fastest mode times Δt
	thresholdShare    = 0.25 // of the time that noise needs to reach the threshold for stopping
	dualMargin        = 4    // in misfits: until waiting has cost this much, a later stop may still be the best in hindsight
	shortestShare     = 0.01 // those three shorten a step to no less than this share
	discountPerStep   = 0.05 // the most discount rate times Δt
	stepsPerHorizon   = 32   // the fewest steps from 0 to the horizon
	fastestAxisShare  = 0.25 // the state counts as moving at least at this share of its fastest axis's speed, or variance

	// In many dimensions one step takes every path about equally far from its start, over whatever lies between.
	// So this many first steps are short, each twice the last.
	rampSteps = 7

	// A kink that is paid on a date leaves a layer before it. So a step takes at most a share of the time to that date,
	// until it is down to another share of the time between dates.
	approachShare, finestShare = 0.35, 2e-3
)

// When a path is given up, or may be dropped.
const (
	mostSteps     = 3200 // a path that takes more is lost
	stepsPerDate  = 32   // but each date allows it so many more
	runaway       = 1e4  // so is one that is this many scales from the center
	faintDiscount = 0.25 // a path plays Russian roulette when its discount factor falls below this
	faintOnDetour = 0.01 // a detour's costs have no control variate, and it plays only below this
	longPath      = 200  // and after this many steps, and twice and four times as many
)

// A pathStep is the compiled step of a path. It reads the point, some of the equation's terms under the policy, Δt and a
// normal number for each of the motions, and the path's memory. It writes the states, their pushes, and the memory.
type pathStep struct {
	program         *expr.Program
	terms           []int // those that it reads: the drifts and covariances that actions change
	motions, memory int
	landings        []*expr.Program // by jump and then by event: from a point and the shocks, whether it ends the path, and the point after it
}

func (e *equation) newPathStep(p *problem.Problem) *pathStep {
	s := &pathStep{}
	g, actions, means := p.Graph, expr.SetOf(p.ActionVars()...), map[*expr.Node]*expr.Node{}
	var terms []*expr.Node
	read := func(k int, coefficient *expr.Node, times float64) {
		if coefficient.Uses(actions) {
			terms, s.terms = append(terms, g.Var("#term"+strconv.Itoa(k))), append(s.terms, k)
			means[coefficient] = terms[len(terms)-1].Scale(times)
		}
	}
	for i, state := range p.States {
		read(1+i, state.Drift, 1)
		read(e.second(i), p.Covariance(i, i), 2)
	}
	for k, pair := range e.pairs[e.states:] {
		read(e.second(e.states+k), p.Covariance(pair[0], pair[1]), 1)
	}
	process := sde.UnderPolicy(p, func(n *expr.Node) *expr.Node { return cmp.Or(means[n], n) }, true)
	dt, draws := g.Var("#dt"), process.Draws()
	step := process.Step(dt, expr.Apply(expr.Sqrt, dt), draws)
	inputs := expr.Varying(slices.Concat(pointVars(p), terms, []*expr.Node{dt}, draws, step.Memory)...)
	s.program, s.motions, s.memory = expr.Compile(inputs, slices.Concat(step.Next, step.Pushes, step.NextMemory)), len(draws), len(step.Memory)
	for _, m := range p.Moves() {
		l, to := p.Landing(m), p.Vars()
		for k, x := range l.To {
			to[k] = l.Blocked.If(to[k], x)
		}
		outputs := append([]*expr.Node{l.Blocked.If(g.Const(0), l.Ended)}, ownOrder(p, to)...)
		s.landings = append(s.landings, expr.Compile(expr.Varying(append(pointVars(p), m.ShockVars()...)...), outputs))
	}
	return s
}

// A walker moves blocks of paths. It serves one goroutine.
type walker struct {
	*pathStep
	machine                   *expr.Machine
	points, draws, remembered nn.Columns
	movers                    []*expr.Machine // of the landings
	rows, in                  [][]float64
	r, dt, variance           []float64
	moving                    []int // the paths of the block that take this step
}

func newWalker(step *pathStep, size int) *walker {
	w := &walker{
		pathStep: step, machine: step.program.Machine(), points: nn.NewColumns(size), draws: nn.NewColumns(step.motions),
		remembered: nn.NewColumns(step.memory), r: make([]float64, nn.Block), dt: make([]float64, nn.Block),
		variance: make([]float64, nn.Block),
	}
	for _, program := range step.landings {
		w.movers = append(w.movers, program.Machine())
	}
	return w
}

// load lays out the points of up to a block of paths.
func (w *walker) load(paths []*path) {
	w.rows = w.rows[:0]
	for _, p := range paths {
		w.rows = append(w.rows, p.point)
	}
	transpose(w.points, w.rows)
}

// advance moves up to a block of paths by one step.
func (t *trainer) advance(worker int, c *candidate, paths []*path, step int) {
	w, chooser := t.walkers[worker], t.choosers[worker]
	w.load(paths)
	jet, terms := chooser.read(c.evaluators[worker], c.net, w.points, relaxation{})
	if steered := t.steered(paths, jet); steered != nil {
		terms = chooser.choose(w.points, steered, relaxation{})
	}
	residual(w.r, terms, jet)
	clear(w.variance)
	for k, pair := range t.pairs { // the terms hold half of each variance, and each covariance once
		vec.SetProduct(w.dt, jet.At(1+pair[0]), jet.At(1+pair[1]))
		vec.AddProduct(w.variance, w.dt, terms.At(t.second(k)))
	}
	w.moving = w.moving[:0]
	for j, p := range paths {
		gap, jumps := math.Inf(1), 0.0
		if chooser.stop != nil {
			gap = chooser.stop[j] - jet[j]
			slack := c.design.Slack * t.shareLeft(p.point[t.states])
			if step > 0 && gap < slack { // the policy has stopped on its way, where the gap was the slack
				p.offerStop(slack, true)
			}
			p.offerStop(gap, gap <= slack)
		}
		for _, m := range chooser.jumpers {
			jumps += m.rate[j]
		}
		longest := min(jumpsPerStep/jumps, closedLoopPerStep/c.design.Fastest)
		if c.waiting > 0 && (!p.stopped || p.sum-p.dual < dualMargin*c.misfit*p.weight) {
			longest = min(longest, thresholdShare*max(gap, c.misfit)/c.waiting)
		}
		if !t.beginStep(p, terms[j:], w.r[j], gap, longest, step) {
			continue
		}
		w.moving, w.dt[j] = append(w.moving, j), p.dt
		p.variation += 2 * p.weight * p.discount * p.dt * w.variance[j]
		for k := j; k < len(w.draws); k += nn.Block {
			w.draws[k] = p.rng.NormFloat64()
		}
		for k, x := range p.memory {
			w.remembered.At(k)[j] = x
		}
	}
	w.in = appendColumns(w.in[:0], w.points)
	for _, k := range w.terms {
		w.in = append(w.in, terms.At(k))
	}
	w.in = appendColumns(appendColumns(append(w.in, w.dt), w.draws), w.remembered)
	next := w.machine.Run(nn.Block, w.in)
	for _, j := range w.moving {
		p := paths[j]
		for i := range t.states {
			if p.point[i] = next[i][j]; next[t.states+i][j] != 0 {
				p.pushes = append(p.pushes, push{i, next[t.states+i][j]})
			}
		}
		for k := range p.memory {
			p.memory[k] = next[2*t.states+k][j]
		}
		p.discountBy(math.Exp(terms[j]*p.dt), step)
		for k, m := range chooser.jumpers {
			if p.rng.Float64() < m.rate[j]*p.dt {
				w.land(p, k, m.Move)
			}
		}
	}
}

// land makes move k of a path. One that ends it leaves nothing to add, for its amount is in the residual.
func (w *walker) land(p *path, k int, m *problem.Move) {
	in := slices.Clone(p.point)
	for _, s := range m.Shocks {
		in = append(in, s.Draw(p.rng))
	}
	out := w.movers[k].Run(1, policy.Single(in))
	for i := range p.point {
		p.point[i] = out[1+i][0]
	}
	p.alive = p.alive && out[0][0] == 0
	clear(p.memory)
}

// beginStep chooses the length of a path's step, moves its clock, and adds the residual r to its integral. It reports false if
// the path is lost. Term k of its point is lane[k*nn.Block], gap is what stopping would lose, and longest limits the step.
func (t *trainer) beginStep(p *path, lane []float64, r, gap, longest float64, step int) bool {
	speed, spread := t.crossingRates(p.point, lane)
	now := &p.point[t.states]
	date, toward := t.nextMoment(*now)
	usual := t.timeStep(speed, spread, lane)
	dt := min(usual, max(longest, shortestShare*usual), toward) * (0.5 + p.rng.Float64())
	if step < rampSteps {
		dt = math.Ldexp(dt, step-rampSteps)
	}
	last := step == mostSteps+stepsPerDate*len(t.p.Dates)
	if life := t.lifeLeft(*now, -lane[0]); last && finite(life) && t.near(p.point, visitReach) {
		// It has settled near the center, and goes on as it has so far.
		share := p.weight * life / p.life
		p.sum, p.bound, p.life, p.alive = p.sum*(1+share), p.bound*(1+share), p.life*(1+share), false
		return false
	}
	if !finite(r, dt) || last || !t.near(p.point, runaway) {
		p.lost, p.alive = p.weight, false
		return false
	}
	copy(p.before, p.point)
	span := (p.dt + dt) / 2 // the trapezoidal rule
	if t.p.Horizon > 0 {
		if *now += dt; *now >= date {
			dt, *now = date-p.before[t.states], date
			span = p.dt/2 + dt
		}
	}
	p.residual = min(r, t.stopRate()*gap)
	p.add(span*r, span*p.residual)
	if p.life += p.weight * span; !p.stopped {
		p.stayed = p.weight * span
	}
	p.dt, p.drifted = dt, speed*speed*dt/(speed*speed*dt+spread+math.SmallestNonzeroFloat64)
	// A path goes on where it should stop, to show the fit both sides of the threshold. Without a horizon it must end somehow.
	if p.residual < r && t.p.Horizon == 0 && p.stopped && p.rng.Float64() < dt*max(1/t.life, spread, speed) {
		p.alive = false
	}
	return true
}

// shareLeft returns that of the horizon, or 1 if there is none.
func (d *domain) shareLeft(now float64) float64 {
	if d.p.Horizon == 0 {
		return 1
	}
	return 1 - now/d.p.Horizon
}

// lifeLeft returns the most discounted time that a path has left, at some rate of discount.
func (t *trainer) lifeLeft(now, rate float64) float64 {
	life := 1 / max(rate, 0)
	if t.p.Horizon > 0 {
		return min(life, t.p.Horizon-now)
	}
	return life
}

// nextMoment returns the next date or else the horizon, and the longest step toward it.
func (t *trainer) nextMoment(now float64) (moment, longest float64) {
	moment = t.p.Horizon
	if k := t.nextDate(now); k < len(t.p.Dates) {
		moment = t.p.Instant(t.p.Dates[k], 0)
	}
	if moment == 0 || t.ansatz.Terminal && len(t.p.Dates) == 0 {
		return moment, math.Inf(1)
	}
	return moment, max(approachShare*(moment-now), finestShare*t.p.Horizon/float64(1+len(t.p.Dates)))
}

// discountBy discounts a path, and plays Russian roulette with one that counts for little or has run for long: it is dropped,
// or else counted twice.
func (p *path) discountBy(factor float64, step int) {
	if p.weight, p.discount = p.weight*factor, p.discount*factor; p.detour.well != nil && p.discount > faintOnDetour {
		return
	}
	if faint := p.discount < faintDiscount; faint || step == longPath || step == 2*longPath || step == 4*longPath {
		if p.alive, p.weight = p.rng.IntN(2) == 0, 2*p.weight; faint {
			p.discount *= 2
		}
	}
}

// crossingRates returns the rates at which drift and noise cross the scales of the domain. Term k of the point is lane[k*nn.Block].
func (t *trainer) crossingRates(point, lane []float64) (speed, spread float64) {
	var fastest, widest float64
	for i := range t.axes {
		scale := t.axes[i].length(point[i])
		b, variance := lane[(1+i)*nn.Block]/scale, 2*lane[t.second(i)*nn.Block]/(scale*scale)
		speed, spread = speed+b*b, spread+variance
		if b*b > fastest {
			fastest = b * b
		}
		if variance > widest {
			widest = variance
		}
	}
	n := float64(t.states)
	return math.Sqrt(max(speed/n, fastest*fastestAxisShare*fastestAxisShare)), max(spread/n, widest*fastestAxisShare)
}

// timeStep returns the longest step at a point that has those rates and terms.
func (t *trainer) timeStep(speed, spread float64, lane []float64) float64 {
	rate := max(speed/driftPerStep, spread/variancePerStep, math.Abs(lane[0])/discountPerStep)
	if t.p.Horizon > 0 {
		rate = max(rate, stepsPerHorizon/t.p.Horizon)
	}
	return 1 / rate
}
