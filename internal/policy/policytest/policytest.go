// Package policytest makes policies from value functions in closed form, so that tests of them need no solver.
package policytest

import (
	"math"
	"testing"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/model"
)

// Exact returns the Gibbs policy, at the temperature tau, of an expression in the model's sign, sampled at so many nodes on
// each axis. Open ends are cut at ±8, or under log spacing at 0.001 and 1000.
func Exact(t testing.TB, text, value string, tau float64, nodes int) *policy.Policy {
	t.Helper()
	m, err := model.Parse("test.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	p, err := problem.Compile(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	v, err := p.Parse("value", value)
	if err != nil {
		t.Fatal(err)
	}
	var axes []mesh.Axis
	for _, r := range p.Regimes {
		axes = append(axes, mesh.Axis{Nodes: r.Values, Discrete: true})
	}
	for _, s := range p.States {
		axes = append(axes, axis(s, nodes))
	}
	surface := &mesh.Surface{Mesh: mesh.New(axes...)}
	machine := expr.Compile(expr.Varying(p.Vars()...), []*expr.Node{v.Scale(p.Sign)}).Machine()
	if p.Horizon == 0 {
		surface.Slices = [][]float64{sample(surface.Mesh, machine, 0)}
	}
	for k := 16.0; k >= 0 && p.Horizon > 0; k-- {
		time := p.Horizon * (1 - k*k/256)
		surface.Times, surface.Slices = append(surface.Times, time), append(surface.Slices, sample(surface.Mesh, machine, time))
	}
	return &policy.Policy{Problem: p, Value: policy.OnGrid(p, surface), Tau: tau, Temperature: tau}
}

func axis(s problem.State, n int) mesh.Axis {
	lo, hi := s.Range[0], s.Range[1]
	cuts := [2]float64{-8, 8}
	if s.Log {
		cuts = [2]float64{1e-3, 1e3}
	}
	if s.Ends[0].Kind == problem.Open {
		lo = cuts[0]
	}
	if s.Ends[1].Kind == problem.Open {
		hi = cuts[1]
	}
	a := mesh.Axis{Nodes: make([]float64, n)}
	for i := range n {
		u := float64(i) / float64(n-1)
		if a.Nodes[i] = lo*(1-u) + hi*u; s.Log {
			a.Nodes[i] = math.Pow(lo, 1-u) * math.Pow(hi, u)
		}
	}
	if s.Ends[0].Kind == problem.Periodic {
		a.Nodes, a.Period = a.Nodes[:n-1], hi-lo
	}
	return a
}

func sample(m *mesh.Mesh, machine *expr.Machine, time float64) (values []float64) {
	columns := policy.Columns(len(m.Axes) + 1)
	for i := range expr.Block {
		columns[len(m.Axes)][i] = time
	}
	for first := 0; first < m.Size(); first += expr.Block {
		n := min(expr.Block, m.Size()-first)
		m.Coordinates(columns, first, n)
		values = append(values, machine.Run(n, columns)[0]...)
	}
	return values
}
