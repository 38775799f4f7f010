package learn

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// evaluate returns the values of each expression at the points.
func (d *domain) evaluate(points [][]float64, nodes ...*expr.Node) [][]float64 {
	machine := expr.Compile(expr.Varying(d.p.Vars()...), nodes).Machine()
	values := make([][]float64, len(nodes))
	for block := range slices.Chunk(points, nn.Block) {
		for k, column := range machine.Run(len(block), d.load(block)) {
			values[k] = append(values[k], column...)
		}
	}
	return values
}

// survey returns the ansatz that builds in as much of the problem's data as is safe, judged at points inside the domain.
func (d *domain) survey(rng *rand.Rand, points [][]float64) Ansatz {
	p := d.p
	a := Ansatz{Faces: d.faces(points)}
	for _, name := range p.StateNames {
		width := 0.0 // the same all along a vector, so that its symmetries survive
		for _, x := range d.axes[name.First:][:name.Size] {
			if x.bounded() {
				x.scale = (x.hi - x.lo) / 2
			}
			width = max(width, x.scale)
			a.Center = append(a.Center, x.center)
		}
		a.Width = append(a.Width, slices.Repeat([]float64{width}, name.Size)...)
	}
	for _, values := range d.evaluate(points, insidePieces(p)...) {
		_, most := vec.Range(values)
		a.Levels = append(a.Levels, most)
	}
	points = append(slices.Clone(points), d.inside(append([][]float64{d.centerPoint()}, d.probes...))...)
	a.Terminal = p.Horizon > 0 && d.regular(points, p.Terminal)
	amounts := a.amounts(p)
	if len(amounts) == 1 && d.regular(points, append(insidePieces(p), amounts...)...) {
		a.Exit = true // for base
		a.Exit = !a.Terminal || d.meets(rng, points, a.base(p))
	}
	return a
}

// faces returns the ends of ranges through which the process can leave: those that Inside does not keep it from.
func (d *domain) faces(points [][]float64) (faces []int) {
	const touching = 1e-9
	var moved [][]float64
	points = append(slices.Clone(points[:min(len(points), 255)]), d.centerPoint())
	for i, s := range d.p.States {
		for side, end := range s.Ends {
			if end.Kind != problem.Exit || end.Amount == nil {
				continue
			}
			faces = append(faces, 2*i+side)
			for _, point := range points {
				moved = append(moved, slices.Clone(point))
				moved[len(moved)-1][i] = s.Range[side]
			}
		}
	}
	if d.p.Inside == nil || len(faces) == 0 {
		return faces
	}
	levels := d.evaluate(append(moved, points...), d.p.Level())[0]
	_, highest := vec.Range(levels[len(moved):])
	var reached []int
	for k, face := range faces {
		if slices.ContainsFunc(levels[k*len(points):][:len(points)], func(x float64) bool { return x > touching*highest }) {
			reached = append(reached, face)
		}
	}
	return reached
}

// regular reports whether expressions have no kinks, and finite slopes at the points.
func (d *domain) regular(points [][]float64, nodes ...*expr.Node) bool {
	if !smooth(nodes...) {
		return false
	}
	all := slices.Clone(nodes)
	for _, n := range nodes {
		for _, s := range d.p.States {
			all = append(all, n.Diff(s.Var))
		}
	}
	return !slices.ContainsFunc(d.evaluate(points, all...), func(values []float64) bool { return !finite(values...) })
}

// meets reports whether base is what is paid on the exit boundary.
func (d *domain) meets(rng *rand.Rand, points [][]float64, base *expr.Node) bool {
	edge := d.edge(rng, 256, func(n int) [][]float64 { return pick(rng, points, n) })
	_, paid := d.end(edge)
	slack := 1e-7 * rootMeanSquare(d.evaluate(points, base)[0])
	for j, value := range d.evaluate(edge, base)[0] {
		if !(math.Abs(value-paid[j]) <= slack) {
			return false
		}
	}
	return len(edge) > 0
}

func pick(rng *rand.Rand, from [][]float64, count int) [][]float64 {
	points := make([][]float64, count)
	for j := range points {
		points[j] = from[rng.IntN(len(from))]
	}
	return points
}

func finite(x ...float64) bool {
	return !slices.ContainsFunc(x, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}

func rootMeanSquare(x []float64) float64 { return math.Sqrt(vec.Dot(x, x) / float64(max(1, len(x)))) }
