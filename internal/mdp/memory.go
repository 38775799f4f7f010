package mdp

import (
	"fmt"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/linear"
)

// Bytes estimates the memory that solving m takes, m itself included.
func Bytes(m *data.MDP, soft bool) int64 {
	perTransition := int64(16)
	if soft {
		perTransition += 12
	}
	if m.Factor == 1 && m.Horizon == 0 {
		perTransition += 20
	}
	perPair, perState := int64(32), int64(250)
	if m.Average {
		perPair, perState = perPair+24, perState+200
	}
	return perTransition*int64(len(m.Next)) + perPair*int64(len(m.Action)) + perState*int64(m.Size())
}

// spend returns what is left of the spare memory once a copy of m, which is no larger than m, is solved beside it.
func spend(spare int64, m *data.MDP, soft bool) (int64, error) {
	if need := Bytes(m, soft); need > spare {
		return 0, fault.OverMemory(fault.New("this job solves a changed copy of the MDP too, "+
			"and needs about %d MB more than Options.Memory allows", (need-spare)/1e6+1))
	}
	return spare - Bytes(m, soft), nil
}

const (
	numberBytes     = 80 // of a big.Float, beside its digits
	numbersPerState = 9  // that extended precision holds beside its factors: two policies' values and durations, and scratch
	workPerEntry    = 4  // the least multiplications that an entry of the factors costs
)

// errCramped is linear.ErrCostly, where more memory would have allowed more work.
var errCramped = fmt.Errorf("%w memory", linear.ErrCostly)

var errNeedsDigits = fault.OverMemory(fault.New("some policy takes too long to end for float64, " +
	"and Options.Memory allows too little for more digits; raise it, or use a factor below 1"))

// affordableWork returns the multiplications whose results are sure to fit the spare memory, at the present precision.
func (e *extended) affordableWork() float64 {
	numbers := float64(e.Spare)/float64(numberBytes+e.Bits/8) - float64(numbersPerState*e.Size())
	return workPerEntry * numbers
}
