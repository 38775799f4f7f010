package view

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/statistic"
)

// A Spread converts to lehr.Spread.
type Spread struct {
	Name         string
	Atoms        [][2]float64
	People, Held []float64
}

// lorenzPoints is how many a curve has. They crowd toward the richest, who hold most of a heavy tail.
const lorenzPoints = 129

// spreads returns that of each continuous state under a law.
func (s *Solution) spreads(law []float64) (all []Spread) {
	d, m := s.Model, s.grid.Result.Mesh
	for i, state := range d.States {
		k, spread := len(d.Regimes)+i, Spread{Name: state.Var.Name}
		nodes := m.Axes[k].Nodes
		sample := make(statistic.Sample, len(nodes))
		for node, mass := range law {
			at := node / m.Strides()[k] % len(nodes)
			sample[at].Value, sample[at].Mass = nodes[at], sample[at].Mass+mass
		}
		for side, end := range []statistic.Part{sample[0], sample[len(nodes)-1]} {
			// Noise leaves no atom, and the cell at an end has about half the mass of the next.
			beside := sample[1+side*(len(nodes)-3)]
			if state.Ends[side].Kind == problem.Constrain && end.Value == state.Range[side] && end.Mass > max(leastAtom, beside.Mass) {
				spread.Atoms = append(spread.Atoms, [2]float64{end.Value, end.Mass})
			}
		}
		if lorenz := slices.Clone(sample).Lorenz(); lorenz != nil && state.Range[0] >= 0 && state.Ends[0].Kind != problem.Periodic {
			for j := range lorenzPoints {
				left := 1 - float64(j)/(lorenzPoints-1)
				spread.People, spread.Held = append(spread.People, 1-left*left), append(spread.Held, lorenz.At(1-left*left))
			}
		}
		all = append(all, spread)
	}
	return all
}

const leastAtom = 1e-4 // that is worth a word
