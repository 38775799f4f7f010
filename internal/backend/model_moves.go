package backend

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
)

// with returns the model of a variant of its problem.
func (d *Model) with(p *problem.Problem) *Model {
	return &Model{Problem: p, Source: d.Source, Set: d.Set, Grid: grid.New(p)}
}

// Priced returns the model with Shannon's entropy if that is asked for, and otherwise itself.
func (d *Model) Priced(shannon bool) *Model {
	if !shannon {
		return d
	}
	return d.with(d.WithCounting())
}

// On returns the model with its unbounded integers cut as on a mesh.
func (d *Model) On(m *mesh.Mesh) *Model {
	if !slices.ContainsFunc(d.Regimes, problem.Regime.Unbounded) {
		return d
	}
	var windows [][2]float64
	for _, a := range m.Axes[:len(d.Regimes)] {
		windows = append(windows, [2]float64{a.Nodes[0], a.Nodes[len(a.Nodes)-1]})
	}
	return d.with(d.Within(windows))
}

// setImpulses gives an evaluation the columns of some decisions on impulses, which may be nil.
func (e *Evaluation) setImpulses(p *problem.Problem, d *policy.Impulses) {
	if d == nil {
		return
	}
	n := len(d.Which)
	e.Impulse, e.Choose, e.To = make([]string, n), map[string][]float64{}, map[string][]float64{}
	for index, m := range p.Impulses {
		for k, x := range m.ChoiceVars() {
			if e.Choose[x.Name] == nil {
				e.Choose[x.Name] = slices.Repeat([]float64{math.NaN()}, n)
			}
			for i, which := range d.Which {
				if which == index {
					e.Choose[x.Name][i] = d.Choice[k][i] + 0
				}
			}
		}
		for _, name := range movedStates(p, m) {
			for k := name.First; k < name.First+name.Size; k++ {
				e.To[p.Vars()[k].Name] = d.To[k]
			}
		}
	}
	for i, which := range d.Which {
		if which >= 0 {
			e.Impulse[i] = p.Impulses[which].Name
		}
	}
}

// EventColumns are a policy's decisions in one event at many points.
type EventColumns struct {
	Name       string
	Reached    []bool               // the point is on one of its dates, and no move before it stops or is left to chance
	Stop       []bool               // nil unless the event allows stopping
	Choose, To map[string][]float64 // by variable; NaN where the move is not made
}

// setEvents gives an evaluation the columns of the decisions in each event.
func (e *Evaluation) setEvents(p *problem.Problem, events []policy.Event) {
	for index, d := range events {
		m := p.Events[index]
		c := EventColumns{Name: m.Name, Reached: d.Reached, Choose: map[string][]float64{}, To: map[string][]float64{}}
		if m.Stop != nil {
			c.Stop = d.Stop
		}
		for k, x := range m.ChoiceVars() {
			c.Choose[x.Name] = d.Choice[k]
		}
		for _, name := range movedStates(p, m) {
			for k := name.First; k < name.First+name.Size; k++ {
				c.To[p.Vars()[k].Name] = d.To[k]
			}
		}
		e.Events = append(e.Events, c)
	}
}

// movesAt returns the moves at point i of an evaluation. The impulse has no name if the policy waits.
func (e *Evaluation) movesAt(p *problem.Problem, i int) (impulse *Move, events []Move) {
	if e.Impulse != nil {
		impulse = &Move{}
		if index := slices.IndexFunc(p.Impulses, func(m *problem.Move) bool { return m.Name == e.Impulse[i] }); index >= 0 {
			*impulse = moveOf(p, p.Impulses[index], e.Choose, e.To, i)
		}
	}
	for index, c := range e.Events {
		if !c.Reached[i] {
			continue
		}
		made := Move{Name: c.Name}
		if c.Stop == nil || !c.Stop[i] {
			made = moveOf(p, p.Events[index], c.Choose, c.To, i)
		}
		if c.Stop != nil {
			made.Stop = &c.Stop[i]
		}
		events = append(events, made)
	}
	return impulse, events
}

// movedStates returns those that a move changes, but for those that chance decides.
func movedStates(p *problem.Problem, m *problem.Move) []problem.Name {
	vars := p.Vars()
	return slices.DeleteFunc(slices.Clone(p.StateNames), func(n problem.Name) bool {
		own := m.To[n.First:][:n.Size]
		return slices.Equal(own, vars[n.First:][:n.Size]) || slices.ContainsFunc(own, m.Random)
	})
}

// moveOf names entry i of a move's choice and destination.
func moveOf(p *problem.Problem, m *problem.Move, choose, to map[string][]float64, i int) Move {
	columns := func(vars []*expr.Node, byName map[string][]float64) (all [][]float64) {
		for _, x := range vars {
			all = append(all, byName[x.Name])
		}
		return all
	}
	return Move{
		Name: m.Name, Choose: Named(m.ChoiceNames, columns(m.ChoiceVars(), choose), i),
		To: Named(movedStates(p, m), columns(p.Vars(), to), i),
	}
}
