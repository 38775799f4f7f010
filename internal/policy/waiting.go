package policy

import (
	"math"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/moves"
)

// waitingRule returns the rule that finds the least cost of waiting, and the rate of discount that goes with it.
func (p *Policy) waitingRule() (*moves.Rule, error) {
	q := p.Problem
	cost := q.CostOfWaiting()
	return moves.New(q, gibbs.Spec{
		Actions: q.Actions, Inputs: expr.Varying(q.Vars()...), Q: cost, Means: []*expr.Node{cost, q.Discount}, Soft: p.Tau > 0,
	})
}

// DoubtStopping raises the errors at points that stop although waiting would gain. It takes a column for the value's error,
// and then any for its derivatives.
//
// Where every grid stops, their differences show nothing. But the rate at which waiting gains follows from the expressions,
// and it may go on for as long as the process does. A jump, though, is seen by every grid alike.
func (p *Policy) DoubtStopping(points, errors [][]float64) error {
	q := p.Problem
	if q.Stop == nil || len(q.States) == 0 || len(q.Jumps) > 0 {
		return nil
	}
	rule, err := p.shared().waiting()
	if err != nil {
		return err
	}
	valuer, worker, block, stopped := p.Valuer(), rule.Worker(p.resolution(), nil), make([][]float64, len(points)), Columns(len(points))
	var rows []int
	for first := 0; first < len(errors[0]); first += expr.Block {
		for k, column := range points {
			block[k] = column[first:]
		}
		valuer.Run(min(expr.Block, len(errors[0])-first), block)
		rows = rows[:0]
		for i, margin := range valuer.Margin() {
			if margin <= 0 {
				for k, column := range block {
					stopped[k][len(rows)] = column[i]
				}
				rows = append(rows, first+i)
			}
		}
		if len(rows) == 0 {
			continue
		}
		means, kl := worker.Run(len(rows), stopped, gibbs.Heat{Temperature: p.Tau})
		for i, row := range rows {
			gain, life := -means[0][i], 1/max(means[1][i], 0)
			if p.Tau > 0 {
				gain -= p.Tau * kl[i]
			}
			if q.Horizon > 0 {
				life = min(life, q.Horizon-points[len(points)-1][row])
			}
			if lost := gain * life; gain > 0 && lost > errors[0][row] {
				for _, column := range errors[1:] {
					column[row] = math.Inf(1)
				}
				errors[0][row] = lost
			}
		}
	}
	return nil
}
