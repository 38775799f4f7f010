package backend

import (
	"context"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/refine"
)

// Start is that of lehr.Start, to which it converts.
type Start struct {
	Initial string
	Logits  []float64
	Method  string
}

// A Setup is a problem set up for work on Gibbs policies. Through it, one task serves models and MDPs alike.
type Setup struct {
	*Job
	Backend
	Probes      []Point  // those of At, or the one that ProbeWorst chose
	Sign        float64  // turns the problem's amounts into costs, and back
	ActionNames []string // of the action variables
	ActionOrder []int    // the index of each of those, in the order in which the model lists them

	Finite   bool      // the actions are
	Gradient bool      // the method is policy gradient
	Tilted   bool      // Z₀ is not 0
	Logits   []float64 // Z₀ of an MDP
}

// A Backend runs tasks on the chains of a problem: finer and finer grids, or an MDP's only one.
type Backend interface {
	// Refine runs a task that returns that many fields. If settled is set, it must agree before refining stops.
	Refine(task Task, fields int, settled func(*refine.Result) bool) (*refine.Result, error)

	// ProbeWorst makes the state of the largest loss the only probe.
	ProbeWorst(find func(context.Context, Discretization) (value, loss []float64, err error)) error

	Discretized() bool // the chains are grids, whose differences must show through a task's own error

	Sample(result *refine.Result, f grid.Field) []float64 // at the probes
	Action(columns [][]float64, probe int) Point          // from samples of the fields of Discretization.Actions
	Labels(t *chain.Table) []string                       // nil unless actions are labels
	Shape(result *refine.Result) []int                    // the points on each axis
	Atlas(result *refine.Result) *Atlas                   // with no maps yet

	// Solution wraps an iterate, or returns nil if its fields say all that is known of its policy.
	Solution(result *refine.Result, it Iterate) Solution
}

// An Iterate is a policy of a flow, with its fields after refinement.
type Iterate struct {
	Policy             chain.Policy
	Tau                float64
	Regularized, Field grid.Field   // its value v_τ, and Policy.Field
	Actions            []grid.Field // its means
	Tabled             bool         // the tables of Policy are still its own
}

// The integrator and the critics hold about this many fields, and policy gradient this many tables of actions besides.
const (
	heldFields = 20
	heldTables = 12
)

// A Task computes fields on one discretization.
type Task func(context.Context, Discretization) (*refine.Outcome, error)

// A Discretization is one chain, and where the probes lie on it.
type Discretization interface {
	Tabulator() chain.Tabulator
	States() int
	Exact() bool // the chain is the problem itself, and no discretization
	Only() bool  // no coarser chain has an answer to fall back on, and no finer one follows

	Previous() []float64 // the task's first field on the grid before, or nil
	Optimum(ctx context.Context, guess []float64, share float64) ([]float64, error)

	Read(field []float64, edge grid.Edge) []float64 // at the probes
	Size(value []float64) float64                   // the scale of which Tol is a share
	Actions(p chain.Policy) ([][]float64, error)    // a field for each action variable
	Point(state int) Point
	Coordinates(state int) []float64

	// TabulateAt shows the running state nearest to a probe, if any state runs.
	TabulateAt(p chain.Policy, fields [][]float64, probe int, visit func(*chain.Table)) error

	// Mass returns the law that starts from the probes in equal shares, and Density turns a mass into a density in place.
	Mass() []float64
	Density(mass []float64) []float64
}

// NewSetup checks that a job, named for errors, can take the problem.
func NewSetup(j *Job, p Problem, job string, start Start) (*Setup, error) {
	if option := j.Inquires(); option != "" {
		return nil, fault.New("%s is for solve, and not for %s", option, job)
	}
	st := &Setup{Job: j, Probes: j.At, Gradient: start.Method == "gradient"}
	if methods := []string{"mirror", "gradient"}; start.Method != "" && !slices.Contains(methods, start.Method) {
		return nil, fault.New("Start.Method: %s has no method %q%s", job, start.Method, fault.Choices(start.Method, methods))
	}
	start.Initial = strings.TrimSpace(start.Initial)
	var err error
	st.Backend, err = p.newBackend(st, job, start)
	return st, err
}

// OneField returns values as a field at one time.
func OneField(values []float64, edge grid.Edge, group int) grid.Field {
	return grid.Field{Slices: [][]float64{values}, Edge: edge, Group: group}
}

// RawField returns a field that is only shown, and so is neither extrapolated nor covered by Tol.
func RawField(values []float64, edge grid.Edge) grid.Field {
	return grid.Field{Slices: [][]float64{values}, Edge: edge, Raw: true}
}

// Difference returns x - y.
func Difference(x, y []float64) []float64 { return floats.SubTo(make([]float64, len(x)), x, y) }
