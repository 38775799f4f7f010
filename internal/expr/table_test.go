package expr

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/interp"
)

// A drawnTable is a random table with the numbers that it was made of.
type drawnTable struct {
	*Table
	knots   [][]float64
	values  []float64
	between Interpolation
	vars    []*Node
}

// drawTable makes tables with uneven knots, flat stretches, spikes and single points.
func drawTable(random *rand.Rand, arity int, between Interpolation) drawnTable {
	d, size := drawnTable{between: between, vars: testVariables(arity)}, 1
	for range arity {
		knots := []float64{-2 * random.Float64()}
		for range random.IntN([...]int{1: 60, 2: 12, 3: 5, 4: 4}[arity]) {
			knots = append(knots, knots[len(knots)-1]+math.Pow(10, -2*random.Float64()))
		}
		d.knots, size = append(d.knots, knots), size*len(knots)
	}
	for range size {
		d.values = append(d.values, [...]float64{0, 1, 30 * random.Float64(), random.NormFloat64()}[random.IntN(4)])
	}
	d.Table = d.vars[0].graph.NewTable("f", d.knots, d.values, between)
	return d
}

func forDrawnTables(check func(*rand.Rand, drawnTable)) {
	random := rand.New(rand.NewPCG(14, 6))
	for trial := range 240 {
		check(random, drawTable(random, 1+trial%MaxArity, [...]Interpolation{Step, Linear, Smooth}[trial%3]))
	}
}

// point is on a knot, between two or beyond the ends.
func (d drawnTable) point(random *rand.Rand) (x []float64) {
	for _, knots := range d.knots {
		lo, hi := knots[0]-0.2, knots[len(knots)-1]+0.2
		x = append(x, [...]float64{knots[random.IntN(len(knots))], lo + (hi-lo)*random.Float64()}[min(random.IntN(5), 1)])
	}
	return x
}

func (d drawnTable) at(x []float64) map[*Node]float64 {
	at := map[*Node]float64{}
	for k, v := range d.vars {
		at[v] = x[k]
	}
	return at
}

// weighted sums every value times its tent function, or its indicator for steps. It also returns the range of those that count.
func (d drawnTable) weighted(x []float64) (sum, lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for index, value := range d.values {
		weight := 1.0
		for k, knots := range slices.Backward(d.knots) {
			i, y := index%len(knots), min(max(x[k], knots[0]), knots[len(knots)-1])
			switch index /= len(knots); {
			case d.between == Step:
				weight *= truth(knots[i] <= y && (i == len(knots)-1 || y < knots[i+1]))
			case y < knots[i]:
				weight *= max(0, 1-(knots[i]-y)/(knots[i]-knots[i-1]))
			case y > knots[i]:
				weight *= max(0, 1-(y-knots[i])/(knots[i+1]-knots[i]))
			}
		}
		if sum += weight * value; weight > 0 {
			lo, hi = min(lo, value), max(hi, value)
		}
	}
	return sum, lo, hi
}

func TestTablesMatchASumOverAllValues(t *testing.T) {
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		for range 40 {
			x := d.point(random)
			got := d.At(x...)
			want, lo, hi := d.weighted(x)
			if got < lo-1e-13 || got > hi+1e-13 || d.between != Smooth && math.Abs(got-want) > 1e-11 {
				t.Fatalf("degree %d at %v: got %v, want %v within [%v, %v]", d.between, x, got, want, lo, hi)
			}
		}
	})
}

func TestSmoothTableIsFritschAndButlands(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for range 100 {
		d := drawTable(random, 1, Smooth)
		if len(d.values) < 3 {
			continue
		}
		var reference interp.FritschButland
		if err := reference.Fit(d.knots[0], d.values); err != nil {
			t.Fatal(err)
		}
		for range 100 {
			if x := d.point(random)[0]; math.Abs(d.At(x)-reference.Predict(x)) > 1e-10 {
				t.Fatalf("at %v: got %v, want %v", x, d.At(x), reference.Predict(x))
			}
		}
	}
}

func TestSmoothTableKeepsAProduct(t *testing.T) {
	knots := [][]float64{{1, 1.5, 3, 4}, {2, 5, 5.5}}
	var values []float64
	for _, x := range knots[0] {
		for _, y := range knots[1] {
			values = append(values, x*y)
		}
	}
	table := NewGraph().NewTable("f", knots, values, Smooth)
	for _, p := range [][2]float64{{1.2, 2.1}, {2, 4}, {3.9, 5.4}} {
		if got := table.At(p[:]...); math.Abs(got-p[0]*p[1]) > 1e-13 {
			t.Errorf("at %v: got %v", p, got)
		}
	}
}

func TestEveryEvaluatorReadsATableAlike(t *testing.T) {
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		call := d.Call(d.vars...)
		outputs := []*Node{call, call.Diff(d.vars[0]), call.withArgument(0, call.Scale(0.1)).Plus(1)}
		inputs, columns := Varying(d.vars...), make([][]float64, len(d.vars))
		for range 37 {
			for k, x := range d.point(random) {
				columns[k] = append(columns[k], [...]float64{randomValue(random), x}[min(random.IntN(6), 1)])
			}
		}
		for k := range inputs {
			if random.IntN(3) == 0 {
				inputs[k].Uniform, columns[k] = true, columns[k][:1]
			}
		}
		results, evaluator := Compile(inputs, outputs).Machine().Run(37, columns), NewTape(d.vars, outputs).Evaluator()
		for i := range 37 {
			at, point, constants := pointOf(inputs, columns, i), []float64{}, map[*Node]*Node{}
			for _, v := range d.vars {
				point, constants[v] = append(point, at[v]), v.graph.Const(at[v])
			}
			for j, n := range outputs {
				want := n.Eval(at)
				for _, got := range []float64{results[j][i], evaluator.At(point)[j], Substitution(constants)(n).Value} {
					if got != want && !sameFloat(got, want) {
						t.Fatalf("degree %d, output %d at %v: got %v, want %v", d.between, j, point, got, want)
					}
				}
			}
		}
	})
}

func TestTableSlopesMatchFiniteDifferences(t *testing.T) {
	const h = 1e-8
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		k, n := random.IntN(len(d.vars)), d.Call(d.vars...)
		for range 2 {
			slope := n.Diff(d.vars[k])
			for range 20 {
				x := d.point(random)
				shifted := func(n *Node, by float64) float64 {
					at := d.at(x)
					at[d.vars[k]] += by
					return n.Eval(at)
				}
				got, want := shifted(slope, 0), (shifted(n, h)-shifted(n, -h))/(2*h)
				inner := slices.Index(d.knots[k], x[k]) > 0 && x[k] < slices.Max(d.knots[k])
				smooth := !slices.Contains(d.knots[k], x[k]) || inner && d.between == Smooth && n == d.Call(d.vars...)
				if smooth && math.Abs(got-want) > 1e-2+1e-4*math.Abs(want) {
					t.Fatalf("degree %d along %d at %v: got %v, want %v", d.between, k, x, got, want)
				}
			}
			n = slope
		}
	})
}

func TestTableBoundsHoldEveryValueAndSlope(t *testing.T) {
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		call := d.Call(d.vars...)
		outputs := []*Node{call, call.Diff(d.vars[0]), call.Diff(d.vars[0]).Diff(d.vars[len(d.vars)-1])}
		tape := NewTape(d.vars, outputs)
		for range 10 {
			a, b, box := d.point(random), d.point(random), []Interval{}
			for k := range a {
				box = append(box, Between(min(a[k], b[k]), max(a[k], b[k])))
			}
			bounds, seen := tape.Bounder().Bound(box), noRange
			var visit func(x []float64)
			visit = func(x []float64) { // the corners of every cell within the box, and a point inside
				if k := len(x); k < len(box) {
					for _, y := range append([]float64{a[k], b[k], lerp(a[k], b[k], random.Float64())}, d.knots[k]...) {
						if box[k].Holds(y) {
							visit(append(x, y))
						}
					}
					return
				}
				for j, value := range tape.Evaluator().At(x) {
					if slack := 1e-9 * (1 + bounds[j].Largest()); value < bounds[j].Lo-slack || value > bounds[j].Hi+slack {
						t.Fatalf("degree %d, output %d at %v: %v is outside %+v", d.between, j, x, value, bounds[j])
					}
				}
				seen = seen.hull(valueRange{d.At(x...), d.At(x...)})
			}
			visit(nil)
			if d.between != Smooth && math.Abs(seen.lo-bounds[0].Lo)+math.Abs(seen.hi-bounds[0].Hi) > 1e-11 {
				t.Fatalf("degree %d on %v: the bounds are %+v, and the range is %v", d.between, box, bounds[0], seen)
			}
			if jumps := d.between == Step && seen.lo < seen.hi; bounds[0].Continuous() == jumps {
				t.Fatalf("degree %d on %v: the bounds are %+v, and the range is %v", d.between, box, bounds[0], seen)
			}
		}
	})
}

func TestEncloseHoldsEveryValueOfATable(t *testing.T) {
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		from, to, call := d.graph.Var("from"), d.graph.Var("to"), d.Call(d.vars...)
		for range 10 {
			x, a, b := d.point(random), d.point(random)[0], d.point(random)[0]
			at := d.at(x)
			at[from], at[to] = min(a, b), max(a, b)
			for _, ends := range [][2]*Node{{from, to}, {d.graph.Const(at[from]), to}, {d.graph.Const(at[from]), d.graph.Const(at[to])}} {
				lo, hi := Enclose(call, map[*Node][2]*Node{d.vars[0]: ends})
				bounds, seen := valueRange{lo.Eval(at), hi.Eval(at)}, noRange
				for _, y := range append([]float64{a, b, (a + b) / 2}, d.knots[0]...) {
					x[0] = min(max(y, at[from]), at[to])
					seen = seen.hull(valueRange{d.At(x...), d.At(x...)})
				}
				exact := d.between != Smooth || len(x) == 1
				if seen.lo < bounds.lo-1e-11 || seen.hi > bounds.hi+1e-11 || exact && bounds.hi-bounds.lo > seen.hi-seen.lo+1e-11 {
					t.Fatalf("degree %d from %v to %v: the bounds are %v, and the range is %v", d.between, a, b, bounds, seen)
				}
			}
		}
	})
}

func TestNearestStepKeepsTheValue(t *testing.T) {
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		choice := d.Call(d.vars...).NearestStep(random.IntN(len(d.vars)))
		for i := 0; i < 40 && choice != nil; i++ {
			if x := d.point(random); choice.Eval(d.at(x)) != d.At(x...) {
				t.Fatalf("at %v: got %v, want %v", x, choice.Eval(d.at(x)), d.At(x...))
			}
		}
	})
}

func TestPiecesKeepTheValue(t *testing.T) {
	forDrawnTables(func(random *rand.Rand, d drawnTable) {
		k := random.IntN(len(d.vars))
		pieces := d.Call(d.vars...).Pieces(k)
		for range 40 {
			x := d.point(random)
			if got := pieces[int(d.Piece(k, d.vars[k]).Eval(d.at(x)))].Eval(d.at(x)); math.Abs(got-d.At(x...)) > 1e-10 {
				t.Fatalf("degree %d at %v: got %v, want %v", d.between, x, got, d.At(x...))
			}
		}
	})
}

func TestBreaksLeaveOutKnotsWhereNothingChanges(t *testing.T) {
	for between, want := range map[Interpolation][]float64{Step: {2, 4}, Linear: {1, 4}, Smooth: {1, 2, 4}} {
		table := NewGraph().NewTable("f", [][]float64{{0, 1, 2, 4, 5}}, []float64{1, 1, 2, 4, 4}, between)
		if got := table.Breaks(0); !slices.Equal(got, want) {
			t.Errorf("degree %d: got %v, want %v", between, got, want)
		}
	}
}

func BenchmarkTable(b *testing.B) {
	const side = 200
	knots, values, columns := make([]float64, side), make([]float64, side*side), plainColumns(2)
	for i := range values {
		knots[i%side], values[i] = float64(i%side)/side*4, math.Sin(float64(i))
	}
	vars := testVariables(2)
	table := vars[0].graph.NewTable("f", [][]float64{knots, knots}, values, Linear)
	machine := Compile(Varying(vars...), []*Node{table.Call(vars...)}).Machine()
	for b.Loop() {
		machine.Run(Block, columns)
	}
}
