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
	machine := expr.Compile(expr.Varying(pointVars(d.p)...), nodes).Machine()
	values := make([][]float64, len(nodes))
	for block := range slices.Chunk(points, nn.Block) {
		for k, column := range machine.Run(len(block), d.load(block)) {
			values[k] = append(values[k], column...)
		}
	}
	return values
}

// chooseAnsatz returns the ansatz that builds in as much of the problem's data as is safe, as seen at points inside the domain.
func (d *domain) chooseAnsatz(rng *rand.Rand, points [][]float64) Ansatz {
	p := d.p
	a := Ansatz{Faces: d.faces(points)}
	for _, name := range stateNames(p) {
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
	a.Terminal = p.Horizon > 0 && d.regular(points, p.Terminal) && d.lastPaid(points) == p.Terminal && !dateAtHorizon(p)
	amounts := a.amounts(p)
	if len(amounts) == 1 && smooth(p.Time.Vars(), append(insidePieces(p), amounts...)...) &&
		d.regular(points, append(insidePieces(p), amounts...)...) {
		a.Exit = true // for base
		a.Exit = !a.Terminal && p.Stop == nil || d.meets(rng, points, a.base(p))
	}
	if !a.Exit {
		a = d.withPayoffs(a, points)
	}
	return a
}

// lastPaid returns the value just before the horizon, as far as amounts give it and the points can tell.
func (d *domain) lastPaid(points [][]float64) *expr.Node {
	p, stops := d.p, []*expr.Node{d.p.Stop}
	if dateAtHorizon(p) {
		stops = append(stops, p.Events[p.Dates[len(p.Dates)-1].Events[0]].Stop)
	}
	paid, last := p.Terminal, expr.Substitution(map[*expr.Node]*expr.Node{p.Time: p.Graph.Const(p.Horizon)})
	for _, stop := range stops {
		if stop == nil {
			continue
		}
		if values := d.evaluate(points, last(stop.Sub(paid)), last(paid)); slices.Min(values[0]) < -roundingShare*vec.Largest(values[1]) {
			paid = paid.Min(last(stop))
		}
	}
	return paid
}

// faces returns the ends of ranges through which the process can leave: those that Inside does not keep it from.
func (d *domain) faces(points [][]float64) (faces []int) {
	const sample = 4*nn.Block - 1 // points that are moved onto each face, with the center
	const touching = 1e-9         // the share of the highest level up to which the domain only touches a face
	for i, s := range d.p.States {
		for side, end := range s.Ends {
			if end.Kind == problem.Exit && end.Amount != nil {
				faces = append(faces, 2*i+side)
			}
		}
	}
	if d.p.Inside == nil || len(faces) == 0 {
		return faces
	}
	points = append(slices.Clone(points[:min(len(points), sample)]), d.centerPoint())
	_, highest := vec.Range(d.evaluate(points, d.p.Level())[0])
	machine := expr.Compile(expr.Varying(pointVars(d.p)...), []*expr.Node{d.p.Level()}).Machine()
	reached, end := make([]bool, 2*len(d.axes)), make([]float64, nn.Block)
	for block := range slices.Chunk(points, nn.Block) {
		columns := d.load(block)
		for _, face := range faces {
			own := columns[face/2]
			vec.Fill(end, d.p.States[face/2].Range[face%2])
			columns[face/2] = end
			levels := machine.Run(len(block), columns)[0]
			reached[face] = reached[face] || slices.ContainsFunc(levels, func(x float64) bool { return x > touching*highest })
			columns[face/2] = own
		}
	}
	return slices.DeleteFunc(faces, func(face int) bool { return !reached[face] })
}

// regular reports whether expressions have no kinks in the states, and finite slopes at the points.
func (d *domain) regular(points [][]float64, nodes ...*expr.Node) bool {
	if !smooth(expr.SetOf(pointVars(d.p)[:len(d.axes)]...), nodes...) {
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
	const sample = 256     // points of the boundary
	const agreement = 1e-7 // as a share of the size of base; the points are only that near the boundary
	edge := d.edge(rng, sample, func(n int) [][]float64 { return pick(rng, points, n) })
	_, paid := d.end(edge)
	slack := agreement * rootMeanSquare(d.evaluate(points, base)[0])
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
