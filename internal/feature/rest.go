package feature

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lehr-solver/lehr/internal/coeff"
	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/sample"
)

// A Rest is a point at which some action leaves every state without drift, at the least running cost that there is anywhere.
// A regulator steers toward one. With no noise, no horizon and no better way to end, the value there is Cost over the discount,
// or 0 if Cost is.
type Rest struct {
	State, Action []float64 // by continuous state, and by variable of the actions
	Cost          float64
}

const (
	restStarts = 8   // of the search
	restSteps  = 200 // from each; at a root of high order Newton's method gains only a digit in several
	// restMiss is the share of its typical size that may be left of a drift, or of the cost's distance from the least.
	restMiss = 1e-12
	// restApart is the share of a state's span within which two rests are one, and within which a coordinate is 0.
	restApart = 1e-6
)

// Rests searches for them from some points, given as a column for each variable, which also set the scale of each state.
// It finds none if there are regimes, or if the drift or the cost depends on time. Where rests form a curve, it returns a few.
func Rests(r *coeff.Reader, points [][]float64) (rests []Rest) {
	var drifts []*expr.Node
	for _, s := range r.States {
		drifts = append(drifts, s.Drift)
	}
	timed := func(n *expr.Node) bool { return n.Uses(r.Time.Vars()) }
	if len(r.Regimes) > 0 || len(points[0]) == 0 || timed(r.Running) || slices.ContainsFunc(drifts, timed) {
		return nil
	}
	s := newRestSearch(r, points)
	// A smooth cost is stationary at a rest. One with a kink there is at its bound.
	var slopes []*expr.Node
	for _, v := range s.unknowns {
		slopes = append(slopes, r.Running.Diff(v))
	}
	conditions := [][]*expr.Node{slopes}
	if floor := r.Bounds(r.Ranges()).Cost; coeff.Finite(floor) {
		conditions = append(conditions, []*expr.Node{r.Running.Plus(-floor)})
	}
	for _, least := range conditions {
		solve := s.solver(slices.Concat(drifts, least))
		for k := range min(restStarts, len(points[0])) {
			if x := s.start(k); solve(x) {
				rests = s.add(rests, x)
			}
		}
		if rests != nil {
			break
		}
	}
	return rests
}

// A restSearch is one call of Rests. Its unknowns are the states, and then the variables of the actions.
type restSearch struct {
	*coeff.Reader
	unknowns []*expr.Node
	columns  [][]float64 // by unknown: samples
	spans    []float64   // by unknown: their typical size
	cheapest float64     // the least running cost of the samples
	typical  float64     // and its typical size
}

func newRestSearch(r *coeff.Reader, points [][]float64) *restSearch {
	n := len(r.States)
	s := &restSearch{Reader: r, unknowns: slices.Concat(r.Vars()[:n], r.ActionVars())}
	s.columns = slices.Concat(points[:n], sample.NewSequence(len(points[0])).Apart().Actions(r.Actions, r.Vars(), points))
	for k, column := range s.columns {
		span := slices.Max(column) - slices.Min(column)
		if k >= n {
			span = median(column)
		}
		s.spans = append(s.spans, span)
	}
	idle := map[*expr.Node]*expr.Node{} // an opponent can always make the cost as high as by doing nothing
	for _, a := range r.Actions {
		for _, v := range a.Vars {
			if a.Opponent {
				idle[v] = r.Graph.Const(0)
			}
		}
	}
	costs := sample.Evaluate(s.unknowns, s.columns, expr.Substitution(idle)(r.Running))[0]
	s.cheapest, s.typical = slices.Min(costs), median(costs)
	return s
}

// median returns that of the absolute values, or 1 in place of 0.
func median(values []float64) float64 {
	sizes := make([]float64, len(values))
	for k, x := range values {
		sizes[k] = math.Abs(x)
	}
	slices.Sort(sizes)
	if size := sizes[len(sizes)/2]; size > 0 && coeff.Finite(size) {
		return size
	}
	return 1
}

func (s *restSearch) start(k int) []float64 {
	return sample.Row(s.columns, k*len(s.columns[0])/restStarts)
}

// solver returns a function that moves a point to a root of some equations by the Gauss-Newton method, and reports success.
// Each equation and unknown is measured against its typical size, and a step is the shortest that serves.
func (s *restSearch) solver(equations []*expr.Node) func(x []float64) bool {
	const rank = 1e-14 // singular values below this share of the largest count as 0
	m, n := len(equations), len(s.unknowns)
	var outputs []*expr.Node
	for i, values := range sample.Evaluate(s.unknowns, s.columns, equations...) {
		e := equations[i].Scale(1 / median(values))
		outputs = append(outputs, e)
		for j, v := range s.unknowns {
			outputs = append(outputs, e.Diff(v).Scale(s.spans[j]))
		}
	}
	machine, in := expr.Compile(expr.Varying(s.unknowns...), outputs).Machine(), make([][]float64, n)
	return func(x []float64) bool {
		for j := range in {
			in[j] = x[j:]
		}
		jacobian, misses := mat.NewDense(m, n, nil), mat.NewVecDense(m, nil)
		for range restSteps {
			for k, out := range machine.Run(1, in) {
				if !coeff.Finite(out[0]) {
					return false
				}
				if i, j := k/(n+1), k%(n+1); j == 0 {
					misses.SetVec(i, out[0])
				} else {
					jacobian.Set(i, j-1, out[0])
				}
			}
			var factors mat.SVD
			if !factors.Factorize(jacobian, mat.SVDThin) || factors.Rank(rank) == 0 {
				break
			}
			var step mat.VecDense
			factors.SolveVecTo(&step, misses, factors.Rank(rank))
			length := step.Norm(math.Inf(1))
			for j := range x {
				x[j] -= step.AtVec(j) * s.spans[j] / max(length, 1)
			}
			if length < restMiss {
				break
			}
		}
		return misses.Norm(math.Inf(1)) <= restMiss
	}
}

// add appends a root to the rests, if it is allowed, new, and as cheap as any sample.
func (s *restSearch) add(rests []Rest, x []float64) []Rest {
	at, n := map[*expr.Node]float64{s.Time: 0}, len(s.States)
	for j, v := range s.unknowns {
		if j < n && s.States[j].Ends[0].Kind == problem.Periodic {
			lo, period := s.States[j].Range[0], s.States[j].Range[1]-s.States[j].Range[0]
			x[j] -= period * math.Floor((x[j]-lo)/period+restApart)
		}
		if math.Abs(x[j]) < restApart*s.spans[j] {
			x[j] = 0
		}
		if at[v] = x[j]; j < n && !(s.States[j].Range[0] <= x[j] && x[j] <= s.States[j].Range[1]) {
			return rests
		}
	}
	rest := Rest{State: x[:n], Action: x[n:], Cost: s.Running.Eval(at)}
	if math.Abs(rest.Cost) <= restMiss*s.typical {
		rest.Cost = 0
	}
	known := func(other Rest) bool {
		for j, y := range other.State {
			if math.Abs(y-x[j]) > restApart*s.spans[j] {
				return false
			}
		}
		return true
	}
	dear := !(rest.Cost <= s.cheapest+restMiss*s.typical)
	if dear || !s.available(at) || s.Inside != nil && s.Inside.Eval(at) == 0 || slices.ContainsFunc(rests, known) {
		return rests
	}
	return append(rests, rest)
}

// available reports whether the actions at a point can be taken. A finite one may be mixed from its values, unless that
// would cost more than the mixture's mean does.
func (s *restSearch) available(at map[*expr.Node]float64) bool {
	return !slices.ContainsFunc(s.Actions, func(a gibbs.Action) bool {
		u := at[a.Vars[0]]
		switch a.Kind {
		case gibbs.Finite:
			mixed := !s.Running.Uses(a.Vars[0].Vars()) && slices.Min(a.Values) <= u && u <= slices.Max(a.Values)
			return !mixed && !slices.Contains(a.Values, u)
		case gibbs.Interval:
			return u < a.Lo.Eval(at) || u > a.Hi.Eval(at)
		case gibbs.Ball:
			length := 0.0
			for _, v := range a.Vars {
				length = math.Hypot(length, at[v])
			}
			return length > a.Radius
		}
		return false
	})
}
