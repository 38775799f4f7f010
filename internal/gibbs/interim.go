package gibbs

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A Spec is a choice among actions.
type Spec struct {
	Actions       []Action
	Inputs        []expr.Input
	Q, Prior      *expr.Node
	Limits, Means []*expr.Node
	Reach         *expr.Node
	Soft          bool
}

// A Rule solves a Spec by plain search, one point at a time.
type Rule struct {
	Spec
	score, means, ends, plain *expr.Program
}

// Heat picks a Gibbs policy.
type Heat struct {
	Temperature, Prior float64
	Logits             [][]float64
}

// Atoms is a policy at one point.
type Atoms struct {
	Weight, LogDensity, Prior []float64
	Action                    [][]float64
}

// Bounds returns the range of each variable.
func Bounds(actions []Action) map[*expr.Node][2]*expr.Node {
	bounds := map[*expr.Node][2]*expr.Node{}
	for _, a := range actions {
		g := a.Vars[0].Graph()
		ends := [2]*expr.Node{a.Lo, a.Hi}
		switch a.Kind {
		case Finite:
			ends = [2]*expr.Node{g.Const(slices.Min(a.Values)), g.Const(slices.Max(a.Values))}
		case Normal:
			ends = [2]*expr.Node{g.Const(math.Inf(-1)), g.Const(math.Inf(1))}
		case Ball:
			ends = [2]*expr.Node{g.Const(-a.Radius), g.Const(a.Radius)}
		}
		for _, v := range a.Vars {
			bounds[v] = ends
		}
	}
	return bounds
}

// New compiles a Spec.
func New(s Spec) (*Rule, error) {
	g := s.Q.Graph()
	if len(s.Actions) == 0 {
		return &Rule{Spec: s, plain: expr.Compile(s.Inputs, s.Means)}, nil
	}
	in := slices.Clone(s.Inputs)
	for i := range in {
		in[i].Uniform = true
	}
	var ends []*expr.Node
	for _, a := range s.Actions {
		in = append(in, expr.Varying(a.Vars[0])...)
		e := Bounds(s.Actions)[a.Vars[0]]
		if a.Kind == Normal {
			e = [2]*expr.Node{g.Const(a.Mean - 12*a.SD), g.Const(a.Mean + 12*a.SD)}
		}
		ends = append(ends, e[0].Max(g.Const(-1e3)).Min(e[1]), e[1].Min(g.Const(1e3)).Max(e[0]))
		if !math.IsInf(e[0].Value+e[1].Value, 0) && !math.IsNaN(e[0].Value+e[1].Value) {
			copy(ends[len(ends)-2:], e[:])
		}
	}
	q, prior := s.Q, s.Prior
	for _, l := range s.Limits {
		q = q.Add(l.Max(g.Const(0)).Scale(1e15))
	}
	if prior == nil {
		prior = g.Const(0)
	}
	return &Rule{s, expr.Compile(in, []*expr.Node{q, prior}), expr.Compile(in, s.Means), expr.Compile(in[:len(s.Inputs)], ends), nil}, nil
}

// Exact reports that no search is involved.
func (r *Rule) Exact() bool { return r.plain != nil }

// A Worker runs a Rule on one goroutine.
type Worker struct {
	r                         *Rule
	score, means, ends, plain *expr.Machine
	in, out                   [][]float64
}

// Worker returns a new Worker.
func (r *Rule) Worker() *Worker {
	if r.plain != nil {
		return &Worker{r: r, plain: r.plain.Machine()}
	}
	return &Worker{r: r, score: r.score.Machine(), means: r.means.Machine(), ends: r.ends.Machine()}
}

func (w *Worker) eval(m *expr.Machine, actions [][]float64) (out [][]float64) {
	for first := 0; first < len(actions[0]); first += expr.Block {
		in := w.in[:len(w.r.Inputs)]
		for _, a := range actions {
			in = append(in, a[first:])
		}
		for k, o := range m.Run(min(expr.Block, len(actions[0])-first), in) {
			if first == 0 {
				out = append(out, nil)
			}
			out[k] = append(out[k], o...)
		}
	}
	return out
}

var nodes, weights = func() (x, w []float64) {
	x, w = make([]float64, 48), make([]float64, 48)
	quad.Legendre{}.FixedLocations(x, w, 0, 1)
	return x, w
}()

// Atoms returns the policy at one point.
func (w *Worker) Atoms(in [][]float64, point int, heat Heat) *Atoms {
	if w.plain != nil {
		return &Atoms{Weight: []float64{1}, LogDensity: []float64{0}, Prior: []float64{0}}
	}
	w.in = w.in[:0]
	for i, input := range w.r.Inputs {
		if w.in = append(w.in, in[i]); !input.Uniform && in[i] != nil {
			w.in[i] = in[i][point:]
		}
	}
	ends, acts := w.ends.Run(1, w.in), w.r.Actions
	best, windows := make([]float64, len(acts)), make([][2]float64, len(acts))
	for k := range acts {
		best[k] = (ends[2*k][0] + ends[2*k+1][0]) / 2
	}
	for cycle := 0; cycle < min(len(acts), 2); cycle++ {
		for k, a := range acts {
			lo, hi := ends[2*k][0], ends[2*k+1][0]
			for zoom := 0; zoom < 8 && a.Kind != Finite && (heat.Temperature == 0 || zoom < 2); zoom++ {
				line := make([][]float64, len(acts))
				for j := range line {
					line[j] = slices.Repeat(best[j:j+1], 32)
				}
				for i := range line[k] {
					line[k][i] = lo + (hi-lo)*float64(i)/31
				}
				q, at := w.eval(w.score, line)[0], 0
				for i := range q {
					if a.Kind == Normal && heat.Temperature > 0 {
						q[i] = q[i]/heat.Temperature + math.Pow((line[k][i]-a.Mean)/a.SD, 2)/2
					} else if heat.Temperature > 0 {
						q[i] /= heat.Temperature
					}
					if q[i] < q[at] || q[at] != q[at] {
						at = i
					}
				}
				first, last := at, at
				for i := range q {
					if heat.Temperature > 0 && q[i] < q[at]+35 {
						first, last = min(first, i), max(last, i)
					}
				}
				best[k], lo, hi = line[k][at], line[k][max(first-1, 0)], line[k][min(last+1, 31)]
			}
			windows[k] = [2]float64{lo, hi}
		}
	}
	out, mu := &Atoms{}, []float64{1}
	for k, a := range acts {
		xs, ws := a.Values, a.Weights
		if a.Kind != Finite && heat.Temperature == 0 {
			xs, ws = best[k:k+1], []float64{1}
		} else if a.Kind != Finite {
			width := windows[k][1] - windows[k][0]
			for i, u := range nodes {
				x, density := windows[k][0]+u*width, 1/(ends[2*k+1][0]-ends[2*k][0])
				if a.Kind == Normal {
					density = math.Exp(-math.Pow((x-a.Mean)/a.SD, 2)/2) / a.SD / math.Sqrt(2*math.Pi)
				}
				xs, ws = append(xs, x), append(ws, weights[i]*width*density)
			}
		}
		next, nextMu := make([][]float64, k+1), []float64(nil)
		for i := range mu {
			for j, x := range xs {
				for v := range k {
					next[v] = append(next[v], out.Action[v][i])
				}
				next[k], nextMu = append(next[k], x), append(nextMu, mu[i]*ws[j])
			}
		}
		out.Action, mu = next, nextMu
	}
	scores := w.eval(w.score, out.Action)
	z, total := scores[0], 0.0
	if out.Prior = scores[1]; heat.Logits != nil {
		out.Prior = heat.Logits[point]
	}
	at := max(slices.Index(z, slices.Min(z)), 0)
	for i := range z {
		if z[i] = -z[i] / heat.Temperature; heat.Temperature == 0 {
			z[i] = map[bool]float64{true: 0, false: math.Inf(-1)}[i == at]
		} else if heat.Prior != 0 {
			z[i] += heat.Prior * out.Prior[i]
		}
	}
	top := slices.Max(z)
	for i := range z {
		mu[i] *= math.Exp(z[i] - top)
		total += mu[i]
	}
	for i := range z {
		mu[i], z[i] = mu[i]/total, z[i]-top-math.Log(total)
	}
	out.Weight, out.LogDensity = mu, z
	return out
}

// Run returns the means and KL for a block of points.
func (w *Worker) Run(n int, in [][]float64, heat Heat) (means [][]float64, kl []float64) {
	if w.r.Soft {
		kl = make([]float64, n)
	}
	if w.plain != nil {
		return w.plain.Run(n, in), kl
	}
	for range w.r.Means {
		means = append(means, make([]float64, n))
	}
	for p := range n {
		atoms := w.Atoms(in, p, heat)
		values := w.eval(w.means, atoms.Action)
		for i, weight := range atoms.Weight {
			for k := 0; k < len(means) && weight != 0; k++ {
				means[k][p] += weight * values[k][i]
			}
			if kl != nil && weight > 0 {
				kl[p] += weight * atoms.LogDensity[i]
			}
		}
	}
	return means, kl
}
