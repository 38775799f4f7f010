package backend

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/refine"
)

// An mdpBackend runs tasks on an MDP. It is its own only Discretization.
type mdpBackend struct {
	setup  *Setup
	m      *MDP
	c      *mdp.Chain
	probes []int
}

// ChainOf returns an MDP's chain, both as it is and as a Discretization, unless the back end is a model's.
func ChainOf(b Backend) (*mdp.Chain, Discretization) {
	if v, ok := b.(*mdpBackend); ok {
		return v.c, v
	}
	return nil, nil
}

func (p *MDP) newBackend(st *Setup, job string, start Start) (_ Backend, err error) {
	if job != "compare" {
		if err := p.checkDescent(st.Job, job); err != nil {
			return nil, err
		}
	}
	v := &mdpBackend{setup: st, m: p}
	if v.c, err = p.newChain(st.Job, true); err != nil {
		return nil, err
	}
	if v.probes, err = p.LocateAll(st.Probes); err != nil {
		return nil, err
	}
	st.Sign, st.Finite, st.Logits = mdp.Sign(p.MDP), true, start.Logits
	st.ActionNames, st.ActionOrder = p.ActionKeys(), []int{0}
	switch {
	case start.Logits != nil && (start.Initial != "" || len(start.Logits) != len(v.m.Action)):
		return nil, fault.New("Logits needs one number for each of the MDP's %d pairs, and no expression beside it", len(v.m.Action))
	case start.Initial != "":
		formula, err := parsePairFormula("Start.Initial", start.Initial)
		if err != nil {
			return nil, err
		}
		st.Logits = formula.tabulate(p.MDP)
	}
	st.Tilted = st.Logits != nil
	for state := 0; st.Tilted && state < v.m.Size(); state++ {
		for pair := int(v.m.First[state]); pair < int(v.m.First[state+1]); pair++ {
			if z := st.Logits[pair]; Finite(z) == nil {
				return nil, fault.New("Start.Initial is %v for %s and action %q; it must be finite, "+
					"and any label that it uses a number",
					z, v.c.Describe(state), v.m.ActionLabel(pair))
			}
		}
	}
	return v, nil
}

func (v *mdpBackend) Refine(task Task, fields int, _ func(*refine.Result) bool) (*refine.Result, error) {
	numbers := (heldFields + 2*fields) * v.m.Size()
	if v.setup.Gradient {
		numbers += heldTables * len(v.m.Action)
	}
	if need := mdp.Bytes(v.m.MDP, true) + 8*int64(numbers); need > v.setup.Memory {
		return nil, fault.OverMemory(fault.New(
			"this needs about %d MB, but Options.Memory allows %d MB; each recorded time takes %d MB",
			need/1e6+1, v.setup.Memory/1e6, 64*v.m.Size()/1e6+1))
	}
	out, err := task(v.setup.Ctx, v)
	if err != nil {
		return nil, v.setup.Unanswered(err)
	}
	return &refine.Result{Outcome: *out}, nil
}

func (v *mdpBackend) ProbeWorst(find func(context.Context, Discretization) (value, loss []float64, err error)) error {
	_, loss, err := find(v.setup.Ctx, v)
	if err != nil {
		return v.setup.Unanswered(err)
	}
	v.probes = []int{floats.MaxIdx(loss)}
	v.setup.Probes = []Point{v.Point(v.probes[0])}
	return nil
}

func (*mdpBackend) Discretized() bool { return false }

func (v *mdpBackend) Sample(_ *refine.Result, f grid.Field) []float64 {
	return v.Read(f.Slices[0], f.Edge)
}

func (v *mdpBackend) Action(columns [][]float64, probe int) Point {
	if pair := columns[0][probe]; !math.IsNaN(pair) {
		return Point{"action": v.m.ActionLabel(int(pair))}
	}
	return nil
}

func (v *mdpBackend) Labels(t *chain.Table) (labels []string) {
	for k := range t.Weight {
		labels = append(labels, v.m.ActionLabel(t.First+k))
	}
	return labels
}

func (v *mdpBackend) Shape(*refine.Result) []int { return []int{v.m.Size()} }

func (*mdpBackend) Atlas(*refine.Result) *Atlas { return new(Atlas) }

func (v *mdpBackend) Solution(_ *refine.Result, it Iterate) Solution {
	if !it.Tabled {
		return nil
	}
	return NewMDPSolution(v.m, v.c.Result(it.Policy, it.Regularized.Slices[0]), it.Tau)
}

func (v *mdpBackend) Tabulator() chain.Tabulator { return v.c }

func (v *mdpBackend) States() int { return v.m.Size() }

func (*mdpBackend) Exact() bool { return true }

func (*mdpBackend) Only() bool { return true }

func (*mdpBackend) Previous() []float64 { return nil }

func (*mdpBackend) Density(mass []float64) []float64 { return mass }

func (v *mdpBackend) Point(state int) Point { return v.m.PointAt(state) }

func (*mdpBackend) Coordinates(state int) []float64 { return []float64{float64(state)} }

func (v *mdpBackend) Optimum(ctx context.Context, _ []float64, share float64) ([]float64, error) {
	best := v.c.Start()
	_, err := v.c.Optimize(ctx, best, chain.Goal{Share: share, Rough: true})
	return best, err
}

func (v *mdpBackend) Read(field []float64, _ grid.Edge) (values []float64) {
	for _, state := range v.probes {
		values = append(values, field[state])
	}
	return values
}

// leastProbeShare keeps the scale from vanishing with the values at the probes. It is a share of the root mean square value.
const leastProbeShare = 1e-3

func (v *mdpBackend) Size(value []float64) float64 {
	rms := floats.Norm(value, 2) / math.Sqrt(float64(len(value)))
	if len(v.setup.At) == 0 {
		return rms
	}
	return max(floats.Norm(v.Read(value, grid.Pays), math.Inf(1)), leastProbeShare*rms)
}

func (v *mdpBackend) Actions(p chain.Policy) ([][]float64, error) {
	return [][]float64{PairField(v.c.Result(p, p.Field).Choice)}, nil
}

// PairField turns a choice of pairs into a field, which is NaN at terminal states.
func PairField(choice []int32) []float64 {
	field := slices.Repeat([]float64{math.NaN()}, len(choice))
	for state, pair := range choice {
		if pair >= 0 {
			field[state] = float64(pair)
		}
	}
	return field
}

func (v *mdpBackend) TabulateAt(p chain.Policy, fields [][]float64, probe int, visit func(*chain.Table)) error {
	return v.c.Tabulate(p, fields, func(t *chain.Table) {
		if t.State == v.probes[probe] {
			visit(t)
		}
	})
}

// Mass spreads evenly over the running states if no probes were asked for.
func (v *mdpBackend) Mass() []float64 {
	mass := v.c.Start()
	for state := range mass {
		if len(v.setup.At) == 0 && v.m.First[state] < v.m.First[state+1] {
			mass[state] = 1
		}
	}
	for _, state := range v.probes[:len(v.setup.At)] {
		mass[state]++
	}
	floats.Scale(1/max(floats.Sum(mass), 1), mass)
	return mass
}
