package policy

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A Span is where one coordinate of a point may lie: among the Values of a regime, or from Lo to Hi.
type Span struct {
	Values   []float64
	Lo, Hi   float64
	Periodic bool
}

// Spans returns the span of each of Problem.Vars.
func (p *Policy) Spans() []Span {
	var spans []Span
	for _, r := range p.Problem.Regimes {
		spans = append(spans, Span{Values: r.Values})
	}
	for i, s := range p.Problem.States {
		box := p.Box(i)
		if s.Log {
			box[0] = max(box[0], math.SmallestNonzeroFloat64)
		}
		spans = append(spans, Span{
			Lo: max(box[0], -math.MaxFloat64), Hi: min(box[1], math.MaxFloat64), Periodic: s.Ends[0].Kind == problem.Periodic,
		})
	}
	return append(spans, Span{Hi: p.Problem.Horizon})
}

// Clip returns the nearest coordinate to x in the span. It leaves alone what has no nearest one: a regime, an angle, and
// a number that is not finite.
func (s *Span) Clip(x float64) float64 {
	if s.Values != nil || s.Periodic || math.IsInf(x, 0) {
		return x
	}
	return min(max(x, s.Lo), s.Hi)
}

// A Controller is Eval for one point at a time, with all its memory taken beforehand. It serves one goroutine.
type Controller struct {
	policy    *Policy
	spans     []Span
	clip      bool
	level     *expr.Evaluator // nil without a curved domain
	evaluator *evaluator
	given     []float64
	point     []float64
	columns   [][]float64 // the point again, with room to load a whole strip
	chosen    [][]float64 // the columns, and then those of the actions
	action    []float64
}

// Controller returns a new controller. With clip, it moves each coordinate into its Span.
func (p *Policy) Controller(clip bool) (*Controller, error) {
	actor, err := p.shared().actor()
	if err != nil {
		return nil, err
	}
	q := p.Problem
	c := &Controller{policy: p, spans: p.Spans(), clip: clip, evaluator: p.evaluator(true)}
	c.evaluator.worker = actor.sparseWorker()
	c.given, c.point, c.columns = make([]float64, len(c.spans)), make([]float64, len(c.spans)), Columns(len(c.spans))
	c.action = make([]float64, len(q.ActionVars()))
	c.chosen = append(slices.Clip(c.columns), make([][]float64, len(c.action))...)
	if q.Inside != nil || q.Wall != nil {
		c.level = expr.NewTape(q.Vars(), []*expr.Node{q.Clearance()}).Evaluator()
	}
	c.warm()
	return c, nil
}

// warm runs the workers once, at two points of which one is on a face. Workers take their memory when they first need it,
// and a reader keeps its stencils only once it has seen several points together.
func (c *Controller) warm() {
	const n = 2
	q := c.policy.Problem
	for k := range c.spans {
		x := c.spans[k].Clip(1)
		if k < len(q.Regimes) {
			x = q.Regimes[k].Values[0]
		}
		c.columns[k][0], c.columns[k][1] = x, x
	}
	if faces := q.Faces(); len(faces) > 0 {
		c.columns[len(q.Regimes)+faces[0].State][1] = q.States[faces[0].State].Range[faces[0].Side]
	}
	c.choose(n)
	if c.evaluator.valuer.Run(n, c.columns); q.Stop != nil {
		c.evaluator.valuer.Margin()
	}
}

// Point returns the point at which Act decides, laid out as Problem.Vars, for the caller to set.
func (c *Controller) Point() []float64 { return c.given }

// Act returns the actions at the Point, and whether to stop. The actions are valid until the next call.
func (c *Controller) Act() (action []float64, stop bool, err error) {
	if c.clip {
		for k, x := range c.given {
			c.given[k] = c.spans[k].Clip(x)
		}
	}
	if !c.admit() {
		return c.consult()
	}
	if len(c.action) > 0 && !c.choose(1) {
		return c.consult()
	}
	if c.policy.Problem.Stop != nil {
		if value := c.evaluator.valuer.Run(1, c.columns)[0]; value-value != 0 {
			return c.consult()
		}
		stop = c.evaluator.valuer.Margin()[0] <= 0
	}
	return c.action, stop, nil
}

// choose runs the rule at n points, keeps the actions at the first, and reports whether the rule gave finite numbers there.
func (c *Controller) choose(n int) bool {
	means, _ := c.evaluator.worker.Run(n, c.columns, 0)
	reported, finite := means, true
	if uncut := c.evaluator.uncut; uncut != nil {
		copy(c.chosen[len(c.columns):], means)
		reported = uncut.Run(n, c.chosen)
	}
	for k := range c.action {
		c.action[k], finite = reported[k][0], finite && means[k][0]-means[k][0] == 0
	}
	if l := c.evaluator.worker.lookup; l != nil {
		return finite && !l.trapped
	}
	return finite
}

// admit is the policy's screen for one point. It wraps the angles, and reports whether the point is plainly valid.
func (c *Controller) admit() bool {
	for k, x := range c.given {
		s := &c.spans[k]
		if period := s.Hi - s.Lo; s.Periodic {
			x -= period * math.Floor((x-s.Lo)*(1/period))
		}
		if s.Values == nil && !(x >= s.Lo && x <= s.Hi) || s.Values != nil && !slices.Contains(s.Values, x) {
			return false
		}
		c.point[k], c.columns[k][0] = x, x
	}
	if q, time := c.policy.Problem, len(c.point)-1; q.Discrete && c.point[time] != math.Round(c.point[time]) {
		return false
	} else if len(q.Dates) > 0 {
		c.columns[time][0] = q.Before(c.point[time])
	}
	return c.level == nil || c.level.At(c.point)[0] >= 0
}

// consult takes Eval's way, which mends a point that is valid to rounding, and has the words for any other.
func (c *Controller) consult() (action []float64, stop bool, err error) {
	d := Decisions{Value: make([]float64, 1), Action: Single(c.action)}
	if c.policy.Problem.Stop != nil {
		d.Stop = make([]bool, 1)
	}
	if err := c.evaluator.block(&d, Single(c.given), 0, 1); err != nil {
		return nil, false, err
	}
	return c.action, d.Stop != nil && d.Stop[0], nil
}
