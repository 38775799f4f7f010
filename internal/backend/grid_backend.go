package backend

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/refine"
)

// A gridBackend runs tasks on the grids of a model.
type gridBackend struct {
	setup   *Setup
	d       *Model
	options refine.Options
	initial string
	probes  [][]float64
}

// locatingTol is the error allowed in a solve that only finds where the loss is largest.
const locatingTol = 0.03

func (d *Model) newBackend(st *Setup, job string, start Start) (Backend, error) {
	if err := problem.Flow.As(job).Check(d.Problem); err != nil {
		return nil, err
	}
	if st.Shannon {
		return nil, fault.New("%s does not take Options.Entropy shannon", job)
	}
	if start.Logits != nil {
		return nil, fault.New("Logits are for an MDP; a model's first policy is given by Initial")
	}
	if err := d.CheckSoft(); err != nil {
		return nil, err
	}
	v := &gridBackend{setup: st, d: d, initial: start.Initial}
	if d.HasStart() {
		st.UseDefaultProbes(d)
		st.Probes = st.At
	}
	var err error
	if v.options, err = st.GridOptions(d); err != nil {
		return nil, err
	}
	v.options.Soft, v.options.Exact = true, true
	if start.Initial != "" {
		if v.options.Prior, err = d.Parse("Start.Initial", start.Initial); err != nil {
			return nil, err
		}
	}
	st.Sign, st.Tilted, st.Finite = d.Sign, v.options.Prior != nil, true
	for _, a := range d.Actions {
		if st.Finite = st.Finite && a.Kind == gibbs.Finite; st.Gradient && !st.Finite {
			return nil, d.Fault("actions."+a.Vars[0].Name,
				"Start.Method gradient needs finite actions, and %s is not finite: give it `values`, or `points`", a.Vars[0].Name)
		}
	}
	st.ActionOrder = InOrder(d.ActionNames)
	for _, a := range d.ActionVars() {
		st.ActionNames = append(st.ActionNames, a.Name)
	}
	if len(st.Probes) == 0 && len(d.StateNames) == 0 {
		st.Probes = []Point{{}}
	}
	v.probes, err = d.LocateAll(st.Probes)
	return v, err
}

func (v *gridBackend) Refine(task Task, fields int, settled func(*refine.Result) bool) (*refine.Result, error) {
	// The task's fields are held raw, extrapolated and in the atlas.
	o := v.options
	o.Settled, o.Held = settled, heldFields+3*fields
	if v.setup.Gradient {
		actions := 1
		for _, a := range v.d.Actions {
			actions *= len(a.Values)
		}
		o.Held += heldTables * actions
	}
	return v.refineWith(o, v.setup.Probes, task)
}

func (v *gridBackend) refineWith(o refine.Options, at []Point, task Task) (*refine.Result, error) {
	return v.setup.RunGrids(v.d, o, at, func(ctx context.Context, level refine.Level) (*refine.Outcome, error) {
		return task(ctx, gridLevel{v, level})
	})
}

func (v *gridBackend) ProbeWorst(find func(context.Context, Discretization) (value, loss []float64, err error)) error {
	o := v.options
	o.Tol, o.Points = locatingTol, nil
	result, err := v.refineWith(o, nil, func(ctx context.Context, s Discretization) (*refine.Outcome, error) {
		value, loss, err := find(ctx, s)
		if err != nil {
			return nil, err
		}
		worst := s.Point(s.(gridLevel).Worst(loss))
		return &refine.Outcome{Fields: []grid.Field{OneField(value, grid.Pays, 1)}, Extra: worst}, nil
	})
	if err == nil {
		v.setup.Probes = []Point{result.Extra.(Point)}
		v.probes, err = v.d.LocateAll(v.setup.Probes)
	}
	return err
}

func (*gridBackend) Discretized() bool { return true }

func (v *gridBackend) Sample(result *refine.Result, f grid.Field) (values []float64) {
	surface := f.On(result.Mesh)
	for _, point := range v.probes {
		values = append(values, surface.At(point))
	}
	return values
}

func (v *gridBackend) Action(columns [][]float64, probe int) Point {
	return Named(v.d.ActionNames, columns, probe)
}

func (*gridBackend) Labels(*chain.Table) []string { return nil }

func (v *gridBackend) Shape(result *refine.Result) []int { return v.d.InModelOrder(result.Mesh.Dims()) }

func (v *gridBackend) Atlas(result *refine.Result) *Atlas { return v.d.Atlas(result) }

func (v *gridBackend) Solution(result *refine.Result, it Iterate) Solution {
	if v.setup.Gradient {
		return nil
	}
	extras := new(refine.Extras)
	for _, f := range it.Actions {
		extras.Actions = append(extras.Actions, f.Slices[0])
	}
	own := &refine.Result{Mesh: result.Mesh, Outside: result.Outside, Order: result.Order}
	own.Fields, own.Extra = []grid.Field{it.Regularized, it.Field}, extras
	s := NewGridSolution(v.d, own, it.Tau)
	s.Initial = v.initial
	s.SetIterate(it.Policy.Temperature, v.options.Prior, it.Policy.Prior)
	return s
}

// A gridLevel is the Discretization on one grid of a refinement.
type gridLevel struct {
	*gridBackend
	refine.Level
}

func (s gridLevel) Tabulator() chain.Tabulator { return s.Chain }

func (s gridLevel) States() int { return s.Chain.Mesh.Size() }

func (s gridLevel) Exact() bool { return len(s.d.States) == 0 }

func (s gridLevel) Only() bool { return s.Fixed }

func (s gridLevel) Previous() []float64 { return s.Guess }

func (s gridLevel) Mass() []float64 { return s.Level.Mass(s.options.Probes) }

func (s gridLevel) Optimum(ctx context.Context, guess []float64, share float64) ([]float64, error) {
	field, _, err := s.Level.Optimum(ctx, guess, chain.Goal{Share: share, Rough: true})
	if err != nil {
		return nil, err
	}
	return field.Slices[0], nil
}

func (s gridLevel) Read(field []float64, edge grid.Edge) []float64 {
	return s.Chain.Read(field, edge, s.probes)
}

func (s gridLevel) Size(value []float64) float64 { return s.Level.Size(value, grid.Pays) }

func (s gridLevel) Actions(p chain.Policy) ([][]float64, error) { return s.Chain.Actions(p) }

func (s gridLevel) Point(state int) Point { return s.d.PointAt(s.Chain.Point(state)) }

func (s gridLevel) Coordinates(state int) (ordered []float64) {
	point := s.Chain.Point(state)
	for _, k := range InOrder(s.d.StateNames) {
		ordered = append(ordered, point[k])
	}
	return ordered
}

func (s gridLevel) TabulateAt(p chain.Policy, fields [][]float64, probe int, visit func(*chain.Table)) error {
	return s.Chain.TabulateNear(s.probes[probe], p, fields, visit)
}

func (s gridLevel) Density(mass []float64) []float64 {
	floats.Div(mass, s.Chain.Volume())
	return mass
}

// GridOf returns the level of a refinement that a discretization is, unless it is an MDP's chain.
func GridOf(on Discretization) (refine.Level, bool) {
	s, ok := on.(gridLevel)
	return s.Level, ok
}
