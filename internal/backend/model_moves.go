package backend

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/mesh"
	"github.com/lehr-solver/lehr/internal/policy"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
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
		for k, x := range p.Vars()[:len(m.To)] {
			if m.To[k] != x {
				e.To[x.Name] = d.To[k]
			}
		}
	}
	for i, which := range d.Which {
		if which >= 0 {
			e.Impulse[i] = p.Impulses[which].Name
		}
	}
}

// impulseAt returns the impulse at point i of an evaluation that has them. It has no name if the policy waits.
func (e *Evaluation) impulseAt(p *problem.Problem, i int) *Move {
	index := slices.IndexFunc(p.Impulses, func(m *problem.Move) bool { return m.Name == e.Impulse[i] })
	if index < 0 {
		return &Move{}
	}
	m, choice, to := p.Impulses[index], [][]float64(nil), [][]float64(nil)
	for _, x := range m.ChoiceVars() {
		choice = append(choice, e.Choose[x.Name])
	}
	for _, x := range p.Vars()[:len(m.To)] {
		if to = append(to, e.To[x.Name]); e.To[x.Name] == nil {
			to[len(to)-1] = e.Value // any column will do for a state that no impulse moves
		}
	}
	return new(moveOf(p, m, choice, to, i))
}

// moveOf names entry i of a move's choice and destination. It leaves out the states that stay, and those that chance decides.
func moveOf(p *problem.Problem, m *problem.Move, choice, to [][]float64, i int) Move {
	vars := p.Vars()
	moved := slices.DeleteFunc(slices.Clone(p.StateNames), func(n problem.Name) bool {
		own := m.To[n.First:][:n.Size]
		return slices.Equal(own, vars[n.First:][:n.Size]) || slices.ContainsFunc(own, m.Random)
	})
	return Move{Name: m.Name, Choose: Named(m.ChoiceNames, choice, i), To: Named(moved, to, i)}
}

// eventsAt returns what the policy does in the events at a point's time. The list ends with one that stops, or whose outcome is
// left to chance.
func (s *ModelSolution) eventsAt(point []float64) (made []Move, err error) {
	p, time := s.Policy.Problem, len(point)-1
	date, ok := p.DateAt(point[time])
	if !ok {
		return nil, nil
	}
	mover, err := s.Policy.Mover()
	if err != nil {
		return nil, err
	}
	point = slices.Clone(point)
	for done, event := range date.Events {
		point[time] = p.Instant(date, done+1)
		o := mover.Event(event, 1, policy.Single(point))
		if o.Stop[0] <= 0 {
			return append(made, Move{Name: o.Move.Name, Stop: new(true)}), nil
		}
		if made = append(made, moveOf(p, o.Move, o.Choice, o.To, 0)); o.Move.Stop != nil {
			made[done].Stop = new(false)
		}
		if copy(point, sample.Row(o.To, 0)); slices.ContainsFunc(point, math.IsNaN) {
			break
		}
	}
	return made, nil
}

// Impulses returns, for each node at time 0, the number of the impulse that is made there, counted from 1, or else 0.
func (s *GridSolution) Impulses() ([]float64, error) {
	mover, err := s.Policy.Mover()
	if err != nil {
		return nil, err
	}
	which := make([]float64, s.Result.Mesh.Size())
	s.Policy.EachBlock(func(first, n int, points [][]float64) {
		best, _ := mover.Impulses(n, points)
		for i, k := range best {
			which[first+i] = float64(k + 1)
		}
	})
	return which, nil
}
