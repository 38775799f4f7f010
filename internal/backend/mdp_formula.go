package backend

import (
	"math"
	"strconv"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/expr"
)

// pairNames are "state" and "action", which stand for labels that are numbers. Any other label is NaN.
type pairNames struct{ state, action *expr.Node }

func newPairNames() pairNames {
	g := expr.NewGraph()
	return pairNames{g.Var("state"), g.Var("action")}
}

func (n pairNames) byName() map[string]*expr.Node {
	return map[string]*expr.Node{"state": n.state, "action": n.action}
}

// A pairFormula is an expression of the pairNames.
type pairFormula struct{ *expr.Program }

func (n pairNames) formula(z *expr.Node) pairFormula {
	// A comparison would hide a label that is no number, so each label that is used is an output too.
	outputs := []*expr.Node{z}
	for _, label := range []*expr.Node{n.state, n.action} {
		if z.Uses(label.Vars()) {
			outputs = append(outputs, label)
		}
	}
	return pairFormula{expr.Compile([]expr.Input{{Var: n.state}, {Var: n.action}}, outputs)}
}

func parsePairFormula(option, text string) (pairFormula, error) {
	n := newPairNames()
	z, err := expr.ParseScalar(n.state.Graph(), option, text, n.byName())
	if err != nil {
		return pairFormula{}, err
	}
	return n.formula(z), nil
}

// tabulate evaluates the formula at each pair.
func (f pairFormula) tabulate(m *data.MDP) []float64 {
	numeric := func(labels []string, i int) float64 {
		if labels == nil {
			return float64(i)
		}
		if x, err := strconv.ParseFloat(labels[i], 64); err == nil {
			return x
		}
		return math.NaN()
	}
	machine, table, in := f.Machine(), make([]float64, len(m.Action)), make([][]float64, 2)
	for first, state := 0, 0; first < len(table); first += expr.Block {
		in[0], in[1] = in[0][:0], in[1][:0]
		for pair := first; pair < min(len(table), first+expr.Block); pair++ {
			for int(m.First[state+1]) <= pair {
				state++
			}
			in[0], in[1] = append(in[0], numeric(m.States, state)), append(in[1], numeric(m.Actions, int(m.Action[pair])))
		}
		out := machine.Run(len(in[0]), in)
		for i := range in[0] {
			table[first+i] = out[0][i]
			for _, label := range out[1:] {
				if math.IsNaN(label[i]) {
					table[first+i] = math.NaN()
				}
			}
		}
	}
	return table
}
