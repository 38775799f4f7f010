package learn

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
)

// How the budget is divided. The shares after the first are of what the compiled model leaves of the live memory.
const (
	liveShare      = 0.5  // the garbage collector lets the heap grow to twice what is live
	annealingShare = 0.25 // the most for a soft rule that serves only to anneal
	sampleShare    = 0.04 // for each sample that scales are measured on
	visitShare     = 0.02 // for the points along one candidate's paths
	pathShare      = 0.1  // for the paths that are under way
	workerShare    = 0.25 // for the workers' columns
	stepShare      = 0.55 // for one step of least squares, and the networks' expressions
)

// What things take, in bytes unless they say otherwise.
const (
	numberBytes = 8
	columnBytes = numberBytes * (nn.Block + 8) // a machine pads each column by a cache line
	sliceBytes  = 48                           // a header in a list that grows by doubling, and rounding up
	nodeBytes   = 200                          // an expression's node with its slot, but for its set of variables

	coldNodes    = 40  // nodes that a rule needs for each action at temperature 0
	softNodes    = 600 // and above it, for an action with a range
	nodeCopies   = 4   // how often a rule and the steps rewrite each node of the model
	nodesPerLink = 2   // of a chain rule
	pathPoints   = 8   // that a path holds: its last two, and those of its last step as rows and as blocks
)

// Limits that hold whatever the budget.
const (
	mostWeights   = 2600 // beyond which a step costs more than it gains; a family's first size may have twice as many
	fullSample    = 2048 // points that measure the scales well
	leastSample   = 256
	leastPaths    = 4 * nn.Block // under way at once
	fewestWeights = 24           // of the smallest network worth a fit: a quadratic in the radius, of degree 7 in time

	// Inputs that depend on many states: those of every model, and those that each vector adds.
	commonSummaries, vectorSummaries = 7, 3
)

// A memoryPlan divides a budget among the parts of a fit. It depends on the model and the budget alone, and not on the
// number of threads, so that a run can be repeated.
type memoryPlan struct {
	dimensions
	budget float64

	anneals                        bool    // whether a soft rule fits, where it is not needed
	sample, visits, paths, workers int     // the most of each
	worker, step                   float64 // bytes
}

// dimensions are the sizes of a fit that its memory follows from.
type dimensions struct {
	states, pairs, actions, ranges int // ranges counts the actions that have one
	nodes                          int // of the equation's terms
	soft                           bool
	vectors                        int // among the states
	amounts                        int // how many of the exit and the terminal amount may have to be fitted
	rowNumbers                     int // that each row of a step holds beside its point and its Jacobian
}

func newDimensions(p *problem.Problem, e *equation, method Method) dimensions {
	d := dimensions{states: len(p.States), pairs: len(e.pairs), actions: len(p.ActionVars()), soft: e.tau > 0}
	for _, a := range p.Actions {
		if a.Kind == gibbs.Interval {
			d.ranges++
		}
	}
	for _, name := range p.StateNames {
		if name.Size > 1 {
			d.vectors++
		}
	}
	exits := 0
	for _, use := range p.Features() {
		switch use.Feature {
		case problem.HasHorizon:
			d.amounts++
		case problem.HasInside, problem.HasExit:
			exits = 1
		}
	}
	d.amounts += exits
	expr.Walk(func(*expr.Node) { d.nodes++ }, e.terms...)
	if method != Newton { // the mean of the terms, the actor's outputs, and each draw before and after it is squashed
		d.rowNumbers = len(e.terms) + d.actions*(1+2*2*drawPairs)
	}
	return d
}

func (d dimensions) point() float64 { return float64(numberBytes*(d.states+1) + sliceBytes) }

// node returns the bytes of a node, whose set has a bit for each variable: the states, their slopes and noises, the actions.
func (d dimensions) node() float64 { return nodeBytes + float64(3*d.states+d.actions)/8 }

func (d dimensions) channels() int { return 2 + d.states + d.pairs }

func (d dimensions) plan(budget float64) memoryPlan {
	m := memoryPlan{dimensions: d, budget: budget}
	live := liveShare*budget - d.node()*float64(nodeCopies*d.nodes+coldNodes*d.actions)
	soft := d.node() * float64(softNodes*d.ranges)
	if m.anneals = d.soft || soft <= annealingShare*live; m.anneals {
		live -= soft
	}
	m.sample = int(min(max(sampleShare*live/d.point(), leastSample), fullSample))
	m.visits = int(min(max(visitShare*live/d.point(), leastSample), math.MaxInt32))
	m.paths = int(min(max(pathShare*live/(pathPoints*d.point()), leastPaths), math.MaxInt32))
	largest := network{weights: mostWeights, summaries: commonSummaries + vectorSummaries*d.vectors, coordinates: true}
	m.workers = int(min(max(workerShare*live/d.workerBytes(largest), 1), math.MaxInt32))
	m.worker, m.step = workerShare*live/float64(m.workers), stepShare*live
	return m
}

// A network is what the memory of a candidate follows from.
type network struct {
	weights     int
	summaries   int  // inputs that are functions of many states
	coordinates bool // whether each state is an input too
}

func newNetwork(s nn.Shape, inputs []feature) network {
	n := network{weights: nn.NewLayout(s, nil).Size()}
	for _, in := range inputs {
		switch in.kind {
		case scalar, member:
			n.coordinates = true
		case clock, mode:
		default:
			n.summaries++
		}
	}
	return n
}

// links returns about how many products the chain rule of a network has: one for each derivative of the network that
// enters each channel.
func (d dimensions) links(n network) int {
	k := n.summaries + 1
	if n.coordinates {
		k++
	}
	return d.states*k + d.pairs*k*(k+1)/2
}

// workerBytes returns what one worker holds: the terms and a block of the Jacobian, and the columns of two evaluators,
// for the best candidate and the one in training.
func (d dimensions) workerBytes(n network) float64 {
	jet := (n.summaries + 1) * (n.summaries + 2) / 2
	if n.coordinates {
		jet += d.states*(n.summaries+1) + d.pairs
	}
	evaluator := d.links(n) + 3*(d.channels()+jet) + n.weights
	return columnBytes * float64(2*evaluator+2*d.channels()+3*d.states+n.weights)
}

// expressionBytes returns what a network's chain rule adds to the problem's graph, for good.
func (d dimensions) expressionBytes(n network) float64 {
	return nodesPerLink * d.node() * float64(d.links(n))
}

// rows returns the most inner points for a step with that many weights. Each brings its share of the boundary's rows.
func (m *memoryPlan) rows(weights int) int {
	fixed, each := nn.StepBytes(weights)
	row := (each+2*m.point())*(1+float64(m.amounts)/boundaryRatio) + float64(numberBytes*m.rowNumbers)
	return int(min((m.step-fixed)/row, math.MaxInt32))
}

// transitions returns the most steps of paths that a critic may hold. It needs the room of the paths under way and of the
// other candidates' visits, which it has to itself.
func (m *memoryPlan) transitions() int { return m.paths*pathPoints + len(families)*m.visits }

// fits reports whether a new candidate could train the network.
// There are several workers only if each has room for the largest.
func (m memoryPlan) fits(n network) bool {
	m.step -= m.expressionBytes(n)
	return m.rows(n.weights) >= baseRows(n.weights) && (m.workers > 1 || m.workerBytes(n) <= m.worker)
}

// require returns nil if the network fits, and otherwise the refusal that says what budget would do.
func (m memoryPlan) require(n network) error {
	if m.fits(n) {
		return nil
	}
	const megabyte, precision = 1 << 20, 1.05
	need := max(m.budget, megabyte)
	for !m.plan(need).fits(n) {
		need *= precision
	}
	return fault.OverMemory(fault.New("learning %d states this way needs about %.0f MB, but Options.Memory allows %.0f MB",
		m.states, math.Ceil(need/1e6), m.budget/1e6))
}
