package backend

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/chain"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A pairFormula is an expression of "state" and "action", which stand for labels that are numbers. Any other label is NaN.
type pairFormula struct{ *expr.Program }

func parsePairFormula(option, text string) (pairFormula, error) {
	g := expr.NewGraph()
	state, action := g.Var("state"), g.Var("action")
	z, err := expr.ParseScalar(g, option, text, map[string]*expr.Node{"state": state, "action": action})
	if err != nil {
		return pairFormula{}, err
	}
	// A comparison would hide a label that is no number, so each label that is used is an output too.
	outputs := []*expr.Node{z}
	for _, label := range []*expr.Node{state, action} {
		if z.Uses(label.Vars()) {
			outputs = append(outputs, label)
		}
	}
	return pairFormula{expr.Compile([]expr.Input{{Var: state}, {Var: action}}, outputs)}, nil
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

func (p *MDP) parseMeans(texts []string) (formulas []pairFormula, err error) {
	if len(texts) > 0 && p.Horizon > 0 {
		return nil, fault.New("Options.Means needs a stationary law, and an MDP with Input.Horizon has none")
	}
	formulas = make([]pairFormula, len(texts))
	for i, text := range texts {
		if formulas[i], err = parsePairFormula("Options.Means", text); err != nil {
			return nil, err
		}
	}
	return formulas, nil
}

// longRunStarts returns the states from which the long run counts: the probes if any were asked for, and otherwise all that run.
// It marks the recurrent states that they lead to.
func (a *MDPSolution) longRunStarts(process *mdp.Process, asked []int) (starts []int, recurrent []bool, _ error) {
	if starts = asked; len(asked) == 0 {
		for s, pair := range a.Choice {
			if pair >= 0 {
				starts = append(starts, s)
			}
		}
	}
	reached := process.Reachable(starts)
	for s, pair := range a.Choice {
		if reached[s] && pair < 0 {
			return nil, nil, fault.New("Options.Means needs a stationary law, and this process has none: "+
				"under the optimal policy it can end, at %s", process.Describe(s))
		}
	}
	recurrent, first := make([]bool, len(reached)), -1
	for _, class := range process.Recurrent {
		if !reached[class[0]] {
			continue
		}
		if first >= 0 && len(asked) == 0 {
			return nil, nil, fault.New("Options.Means: the stationary law is not unique, for under the optimal policy neither of "+
				"%s and %s leads to the other; say with Options.At where the process starts",
				process.Describe(first), process.Describe(int(slices.Min(class))))
		}
		for _, s := range class {
			recurrent[s] = true
		}
		first = int(slices.Min(class))
	}
	return starts, recurrent, nil
}

// addMeans adds the long-run mean of each formula under the policy.
func (a *MDPSolution) addMeans(j *Job, c *mdp.Chain, s *Answer, formulas []pairFormula, asked []int) error {
	weight := a.Weights()
	process, err := c.Process(weight)
	if err != nil {
		return err
	}
	starts, recurrent, err := a.longRunStarts(process, asked)
	if err != nil {
		return err
	}
	s.Means, s.MeanErrors = map[string]float64{}, map[string]*float64{}
	for i, formula := range formulas {
		text, table := j.Means[i], formula.tabulate(a.MDP)
		amount, square := make([]float64, len(recurrent)), make([]float64, len(recurrent))
		for state, counts := range recurrent {
			for k := int(a.MDP.First[state]); counts && k < int(a.MDP.First[state+1]); k++ {
				if weight[k] == 0 {
					continue
				}
				if !(math.Abs(table[k]) <= largestMean) {
					return fault.New("Options.Means %q is %v at %s and action %q; it must be a finite number, "+
						"and so must any label that it uses", text, table[k], c.Describe(state), a.MDP.ActionLabel(k))
				}
				amount[state] += weight[k] * table[k]
				square[state] += weight[k] * table[k] * table[k]
			}
		}
		mean, bound, err := meanFrom(j, process, amount, starts)
		if err == nil && a.tau > 0 {
			// The probabilities are off by the error of Q over τ, and that moves a mean by about so many standard deviations.
			var second float64
			second, _, err = meanFrom(j, process, square, starts)
			bound += min(2*a.differenceError()/a.tau, 1) * math.Sqrt(max(second-mean*mean, 0))
		}
		if err != nil {
			return err
		}
		s.Means[text], s.MeanErrors[text] = mean, Finite(bound)
		if allowed := j.Tol * max(math.Abs(mean), leastProbeShare*vec.Largest(amount)); !(bound <= allowed) && allowed > 0 && s.Short == "" {
			s.Reason = shortfall.Rounding
			s.Short = fmt.Sprintf("the mean of %q has an error of %.2g, above the %.2g wanted", text, bound, allowed)
		}
	}
	return nil
}

const largestMean = 1e75 // whose square is still an amount that an MDP may have

// meanFrom returns the long-run mean of an amount from the starts in equal shares, and a bound on its error.
func meanFrom(j *Job, process *mdp.Process, amount []float64, starts []int) (mean, bound float64, err error) {
	means, out, err := process.Mean(j.Ctx, amount, chain.Goal{Share: defaultGapShare})
	if err != nil {
		return 0, 0, j.Unanswered(err)
	}
	offsets := make([]float64, len(starts)) // so that equal means stay exact
	for i, s := range starts {
		offsets[i] = means[s] - means[starts[0]]
	}
	return means[starts[0]] + floats.Sum(offsets)/float64(len(starts)) + 0, out.Gap, nil
}

// differenceError returns the error of the values whose differences decide the policy.
func (a *MDPSolution) differenceError() float64 {
	switch {
	case a.Relative != nil:
		return a.RelativeError
	case a.Error == nil:
		return math.Inf(1)
	}
	return *a.Error
}
