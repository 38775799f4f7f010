package learn

import (
	"math"
	"math/rand/v2"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// An actor is a parametrized policy. A finite action is a softmax of outputs. Any other is a Gaussian about its outputs,
// with one spread for all states, squashed into its set. It serves one goroutine.
type actor struct {
	net     *nn.Actor
	heads   []head
	logSD   []float64 // by output; unused for finite actions
	inputs  []Input   // by variable of a point
	limits  *expr.Machine
	in      nn.Columns
	actions int
}

// tiny keeps a logarithm or a quotient finite at 0.
const tiny = 1e-300

// A head is one factor of the action set, with the place of its first variable and of its outputs.
type head struct {
	gibbs.Action
	first, lo, hi int
}

func newActor(p *problem.Problem, points [][]float64, rng *rand.Rand) *actor {
	const hidden = 32 // units
	a := &actor{in: nn.NewColumns(len(points[0]))}
	var limits []*expr.Node
	for _, action := range p.Actions {
		outputs := len(action.Vars)
		if action.Kind == gibbs.Finite {
			outputs = len(action.Values)
		}
		a.heads = append(a.heads, head{action, a.actions, len(a.logSD), len(a.logSD) + outputs})
		a.actions, a.logSD = a.actions+len(action.Vars), append(a.logSD, make([]float64, outputs)...)
		if action.Kind != gibbs.Interval {
			action.Lo, action.Hi = p.Time, p.Time
		}
		limits = append(limits, action.Lo, action.Hi)
	}
	values := make([]float64, len(points))
	for i := range points[0] {
		for j, point := range points {
			values[j] = point[i]
		}
		mean, sd := moments(values)
		if sd <= constantShare*math.Abs(mean) {
			sd = 1
		}
		a.inputs = append(a.inputs, Input{i, mean, sd})
	}
	a.limits = expr.Compile(expr.Varying(pointVars(p)...), limits).Machine()
	a.net = nn.NewActor(len(a.inputs), hidden, len(a.logSD), rng)
	return a
}

// run returns the outputs at a block of points: the Gaussians' means, and the log-probabilities of finite actions.
func (a *actor) run(points nn.Columns) nn.Columns {
	for i, in := range a.inputs {
		vec.Fill(a.in.At(i), -in.Shift/in.Scale)
		vec.Axpy(a.in.At(i), 1/in.Scale, points.At(i))
	}
	out := a.net.Run(a.in)
	for _, h := range a.heads {
		if h.Kind == gibbs.Finite {
			normalize(out.Span(h.lo, h.hi), h.Weights)
		}
	}
	return out
}

// normalize turns logits against a reference measure into log-probabilities.
func normalize(logits nn.Columns, reference []float64) {
	for k, weight := range reference {
		shift(logits.At(k), math.Log(max(weight, tiny)))
	}
	for j := range nn.Block {
		top, total := math.Inf(-1), 0.0
		for k := j; k < len(logits); k += nn.Block {
			top = max(top, logits[k])
		}
		for k := j; k < len(logits); k += nn.Block {
			total += math.Exp(logits[k] - top)
		}
		for k, by := j, top+math.Log(total); k < len(logits); k += nn.Block {
			logits[k] -= by
		}
	}
}

// A draw is one action at each point of a block.
type draw struct {
	raw       nn.Columns // by variable: the Gaussian before it is squashed, or the index of a finite action
	actions   nn.Columns
	density   []float64 // ln dπ/dμ, where there is a μ
	advantage []float64
}

// drawPair draws two actions at each point from opposite random numbers. With rng nil both are the likeliest action.
func (a *actor) drawPair(rng *rand.Rand, points, out nn.Columns) (pair [2]draw) {
	for side := range pair {
		pair[side] = draw{raw: nn.NewColumns(a.actions), actions: nn.NewColumns(a.actions), density: make([]float64, nn.Block)}
	}
	limits := a.limits.Run(nn.Block, appendColumns(nil, points))
	for k, h := range a.heads {
		if h.Kind == gibbs.Finite {
			h.drawFinite(rng, out.Span(h.lo, h.hi), pair)
			continue
		}
		for o := h.lo; o < h.hi; o++ {
			at, sd := (h.first+o-h.lo)*nn.Block, math.Exp(a.logSD[o])
			for j, mean := range out.At(o) {
				z := 0.0
				if rng != nil {
					z = rng.NormFloat64()
				}
				pair[0].raw[at+j], pair[1].raw[at+j] = mean+sd*z, mean-sd*z
				density := -z*z/2 - a.logSD[o]
				pair[0].density[j] += density
				pair[1].density[j] += density
			}
		}
		for _, d := range pair {
			h.squash(d, limits[2*k], limits[2*k+1])
		}
	}
	return pair
}

func (h head) drawFinite(rng *rand.Rand, logs nn.Columns, pair [2]draw) {
	for j := range nn.Block {
		var chosen [2]int
		if rng == nil {
			for k := range h.Values {
				if logs.At(k)[j] > logs.At(chosen[0])[j] {
					chosen = [2]int{k, k}
				}
			}
		} else {
			u, below := rng.Float64(), 0.0
			for k := range h.Values {
				for side, level := range [2]float64{u, 1 - u} {
					if below <= level {
						chosen[side] = k
					}
				}
				below += math.Exp(logs.At(k)[j])
			}
		}
		for side, k := range chosen {
			d := pair[side]
			d.raw.At(h.first)[j], d.actions.At(h.first)[j] = float64(k), h.Values[k]
			d.density[j] += logs.At(k)[j] - math.Log(h.Weights[k])
		}
	}
}

const logRootTwoPi = 0.9189385332046727

// squash maps a head's Gaussians into its set, and completes their density against its reference measure.
func (h head) squash(d draw, lo, hi []float64) {
	if h.Kind == gibbs.Ball {
		h.squashBall(d)
		return
	}
	actions := d.actions.At(h.first)
	for j, z := range d.raw.At(h.first) {
		switch {
		case h.Kind == gibbs.Normal:
			actions[j] = h.Mean + h.SD*z
			d.density[j] += z * z / 2
		case finite(lo[j], hi[j]):
			actions[j] = lo[j] + (hi[j]-lo[j])*(1+math.Tanh(z))/2
			d.density[j] += 2*logCosh(z) + math.Ln2 - logRootTwoPi
		case finite(lo[j]):
			actions[j] = lo[j] + math.Exp(z)
		case finite(hi[j]):
			actions[j] = hi[j] - math.Exp(z)
		default:
			actions[j] = z
		}
	}
}

// squashBall maps z to tanh(r)·z/r times the radius, where r is the root mean square of z.
func (h head) squashBall(d draw) {
	n, root := float64(len(h.Vars)), math.Sqrt(float64(len(h.Vars)))
	gamma, _ := math.Lgamma(n/2 + 1)
	logVolume := n/2*math.Log(math.Pi) - gamma // of the unit ball
	raw, actions := d.raw.Span(h.first, h.first+len(h.Vars)), d.actions[h.first*nn.Block:]
	for j := range nn.Block {
		squares := tiny
		for k := j; k < len(raw); k += nn.Block {
			squares += raw[k] * raw[k]
		}
		r := math.Sqrt(squares / n)
		shrink := math.Tanh(r) / (r * root)
		for k := j; k < len(raw); k += nn.Block {
			actions[k] = h.Radius * shrink * raw[k]
		}
		d.density[j] += logVolume - n*logRootTwoPi - (n-1)*math.Log(shrink) + 2*logCosh(r) + math.Log(root)
	}
}

func logCosh(x float64) float64 { return math.Abs(x) + math.Log1p(math.Exp(-2*math.Abs(x))) - math.Ln2 }
