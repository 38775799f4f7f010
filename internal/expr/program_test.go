package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
)

var (
	// exactOps are rounded by a Program as they are by Eval.
	exactOps = []Op{Neg, Not, Abs, Sign, Sqrt, Floor, Add, Add, Add, Sub, Sub, Sub, Mul, Mul, Mul, Mul, Div, Min, Max,
		Less, LessEqual, Equal, And, Or, If, If}
	elementaryOps = []Op{Exp, Log, Sin, Cos, Tan, Sinh, Cosh, Tanh, Asin, Acos, Atan, Erf, Pow, Atan2}
	awkwardValues = []float64{0, math.Copysign(0, -1), 1, -1, 2, 0.5, -3, math.Inf(1), math.Inf(-1), math.NaN()}
)

func randomValue(random *rand.Rand) float64 {
	if random.IntN(8) == 0 {
		return awkwardValues[random.IntN(len(awkwardValues))]
	}
	return random.NormFloat64()
}

// randomNodes returns the variables, then that many nodes built on them and on constants.
func randomNodes(random *rand.Rand, vars []*Node, ops []Op, count int) []*Node {
	nodes := slices.Clone(vars)
	for range count {
		op := ops[random.IntN(len(ops))]
		args := make([]*Node, op.Arity())
		for i := range args {
			switch random.IntN(6) {
			case 0:
				args[i] = vars[0].graph.Const(randomValue(random))
			case 1, 2:
				args[i] = nodes[len(nodes)-1-random.IntN(2)]
			default:
				args[i] = nodes[random.IntN(len(nodes))]
			}
		}
		nodes = append(nodes, Apply(op, args...))
	}
	return nodes
}

func testVariables(count int) []*Node {
	g, vars := NewGraph(), make([]*Node, count)
	for i := range vars {
		vars[i] = g.Var(fmt.Sprint("x", i))
	}
	return vars
}

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func nearFloat(a, b, tolerance float64) bool {
	return sameFloat(a, b) || a != b && math.Abs(a-b) <= tolerance*min(math.Abs(a), math.Abs(b))
}

// randomColumns fills in the inputs that p uses. Some uniform inputs keep their values, and some columns have room to spare.
func randomColumns(random *rand.Rand, p *Program, inputs []Input, in [][]float64, n int) {
	for i, input := range inputs {
		if !p.Uses(i) || input.Uniform && in[i] != nil && random.IntN(2) == 0 {
			continue
		}
		if in[i] = make([]float64, n, n+40*random.IntN(2)); input.Uniform {
			in[i] = make([]float64, 1)
		}
		for k := range in[i] {
			in[i][k] = randomValue(random)
		}
	}
}

func pointOf(inputs []Input, in [][]float64, k int) map[*Node]float64 {
	at := map[*Node]float64{}
	for i, input := range inputs {
		if in[i] != nil {
			at[input.Var] = in[i][k%len(in[i])]
		}
	}
	return at
}

// checkRandomPrograms runs random programs, and compares some of their points with what want returns.
func checkRandomPrograms(t *testing.T, ops []Op, want func(n *Node, inputs []Input, at map[*Node]float64) float64) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 600 {
		vars := testVariables(2 + random.IntN(6))
		inputs, nodes := Varying(vars...), randomNodes(random, vars, ops, 1+random.IntN(80))
		for i := range inputs {
			inputs[i].Uniform = random.IntN(4) == 0
		}
		outputs := []*Node{nodes[len(nodes)-1]}
		for range random.IntN(10) {
			outputs = append(outputs, nodes[random.IntN(len(nodes))])
		}
		p, in := Compile(inputs, outputs), make([][]float64, len(inputs))
		machine := p.Machine()
		for _, n := range []int{1 + random.IntN(40), 1 + random.IntN(Block), 0, Block, 1 + random.IntN(40)} {
			randomColumns(random, p, inputs, in, n)
			for i, column := range machine.Run(n, in) {
				if len(column) != n {
					t.Fatalf("trial %d: output of length %d, want %d", trial, len(column), n)
				}
				for k := n - 1; k >= 0; k -= 1 + random.IntN(n) {
					if x := want(outputs[i], inputs, pointOf(inputs, in, k)); !sameFloat(column[k], x) {
						t.Fatalf("trial %d, output %d, point %d of %d: %v, want %v", trial, i, k, n, column[k], x)
					}
				}
			}
		}
	}
}

func TestArithmeticIsRoundedAsEvalRoundsIt(t *testing.T) {
	checkRandomPrograms(t, exactOps, func(n *Node, _ []Input, at map[*Node]float64) float64 { return n.Eval(at) })
}

// Rounding can change a whole program's result by any amount, so here each elementary function is run alone and the rest by Eval.
func TestStagesKeepTheirValuesApart(t *testing.T) {
	ops := slices.Concat(exactOps, elementaryOps)
	checkRandomPrograms(t, ops, func(root *Node, inputs []Input, at map[*Node]float64) float64 {
		var varying Set
		for _, in := range inputs {
			if !in.Uniform {
				varying = varying.Union(in.Var.vars)
			}
		}
		values := map[*Node]float64{}
		Walk(func(n *Node) {
			if len(n.Args) == 0 {
				values[n] = n.Eval(at)
				return
			}
			x := [3]float64{values[n.args[0]], values[n.args[1]], values[n.args[2]]}
			if values[n] = n.Op.apply(x[0], x[1], x[2]); slices.Contains(elementaryOps, n.Op) && n.Uses(varying) {
				values[n] = runAlone(n, x[0], x[1])
			}
		}, root)
		return values[root]
	})
}

var aloneVars = testVariables(2)

// runAlone returns what a Program makes of the operation at n, given the values of its arguments.
func runAlone(n *Node, x, y float64) float64 {
	args := slices.Clone(aloneVars[:len(n.Args)])
	if len(args) == 2 && n.Args[1].Op == Const {
		args[1] = args[0].graph.Const(y)
	}
	return Compile(Varying(aloneVars...), []*Node{Apply(n.Op, args...)}).Machine().Run(1, [][]float64{{x}, {y}})[0][0]
}

func TestElementaryFunctionsMatchEval(t *testing.T) {
	random, x, y := rand.New(rand.NewPCG(3, 4)), aloneVars[0], aloneVars[1]
	var outputs []*Node
	for _, op := range elementaryOps {
		outputs = append(outputs, Apply(op, aloneVars[:op.Arity()]...))
	}
	for quarters := -70.0; quarters <= 70; quarters++ {
		outputs = append(outputs, x.Power(quarters/4), y.Scale(-2).Power(quarters/4+0.1))
	}
	inputs, in := Varying(x, y), make([][]float64, 2)
	p := Compile(inputs, outputs)
	randomColumns(random, p, inputs, in, Block)
	for i, column := range p.Machine().Run(Block, in) {
		for k, got := range column {
			n, at := outputs[i], pointOf(inputs, in, k)
			if n.Op == Pow && math.IsInf(at[x], -1) && math.IsNaN(got) {
				continue // a root of -Inf is NaN, as it is for Sqrt
			}
			if want := n.Eval(at); !nearFloat(got, want, 1e-14) {
				t.Fatalf("output %d at %v, %v: %v, want %v", i, at[x], at[y], got, want)
			}
		}
	}
}

func TestUnknownVariableIsNaN(t *testing.T) {
	vars := testVariables(2)
	out := Compile(Varying(vars[0]), []*Node{vars[1].Plus(1), vars[0].Add(vars[1])}).Machine().Run(1, [][]float64{{1}})
	if !math.IsNaN(out[0][0]) || !math.IsNaN(out[1][0]) {
		t.Errorf("got %v, want NaN", out)
	}
}

func TestManyUniformInputsAreEachNoticed(t *testing.T) {
	vars := testVariables(150)
	inputs, in, outputs := Varying(vars...), make([][]float64, len(vars)), make([]*Node, len(vars))
	for i, v := range vars {
		inputs[i].Uniform, in[i], outputs[i] = true, []float64{0}, v.Plus(1)
	}
	machine := Compile(inputs, outputs).Machine()
	for i := range vars {
		in[i][0] = 2
		if got := machine.Run(3, in)[i][2]; got != 3 {
			t.Fatalf("input %d: 2 + 1 = %v", i, got)
		}
	}
}

// The sum of cos(kx) from 1 to n is sin((n + 1/2) x) / (2 sin(x/2)) - 1/2.
func TestLongSumNeedsLittleStackAndFewRegisters(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const terms, at = 20000, 0.7
	vars := testVariables(2)
	x, y := vars[0], vars[1]
	sum := x.graph.Const(0)
	for k := 1.0; k <= terms; k++ {
		sum = sum.Add(Apply(Sin, x.Scale(k)).Scale(1 / k))
	}
	slope := Substitution(map[*Node]*Node{x: y})(sum.Diff(x))
	p := Compile(Varying(y), []*Node{slope})
	want := math.Sin((terms+0.5)*at)/(2*math.Sin(at/2)) - 0.5
	for _, got := range []float64{p.Machine().Run(1, [][]float64{{at}})[0][0], slope.Eval(map[*Node]float64{y: at})} {
		if !nearFloat(got, want, 1e-8) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if p.columns+p.temporaries > 16 {
		t.Errorf("%d columns and %d temporaries", p.columns, p.temporaries)
	}
}

// sweepProgram is the kind of program that a grid in three dimensions runs: a clamped control, upwind rates and a residual.
func sweepProgram() ([]Input, []*Node) {
	vars := testVariables(13)
	g, inputs, value := vars[0].graph, Varying(vars...), vars[3]
	inputs[1].Uniform, inputs[2].Uniform = true, true
	var outputs []*Node
	residual := value.Scale(-0.1)
	for axis := range 3 {
		x, h := vars[axis], vars[10+axis]
		inputs[10+axis].Uniform = true
		up, down := vars[4+2*axis].Sub(value), vars[5+2*axis].Sub(value)
		action := up.Sub(down).Mul(h).Scale(-0.25).Max(g.Const(-1)).Min(g.Const(1))
		drift := action.Sub(x.Mul(vars[(axis+1)%3]).Scale(0.3)).Mul(h).Scale(0.5)
		noise := vars[0].Mul(x).Scale(0.1).Plus(0.2).Mul(h.Mul(h)).Max(drift.Abs())
		forward, backward := noise.Add(drift), noise.Sub(drift)
		residual = residual.Add(forward.Mul(up)).Add(backward.Mul(down)).Add(action.Mul(action).Add(x.Mul(x)))
		outputs = append(outputs, forward, backward)
	}
	return inputs, append(outputs, residual)
}

func plainColumns(count int) [][]float64 {
	in := make([][]float64, count)
	for i := range in {
		in[i] = slices.Repeat([]float64{0.5}, Block)
	}
	return in
}

func TestRunDoesNotAllocate(t *testing.T) {
	inputs, outputs := sweepProgram()
	machine, in := Compile(inputs, append(outputs, Apply(Sin, outputs[0]))).Machine(), plainColumns(len(inputs))
	if count := testing.AllocsPerRun(10, func() { machine.Run(31, in) }); count > 0 {
		t.Errorf("%v allocations", count)
	}
}

func BenchmarkSweep(b *testing.B) {
	inputs, outputs := sweepProgram()
	p, in := Compile(inputs, outputs), plainColumns(len(inputs))
	for _, n := range []int{31, 33, 127, Block} {
		b.Run(fmt.Sprint("Run", n), func(b *testing.B) {
			for machine := p.Machine(); b.Loop(); in[1][0]++ {
				machine.Run(n, in)
			}
			b.ReportMetric(float64(len(p.stages[0].code)), "instructions")
		})
	}
	for name, do := range map[string]func(){
		"Build":   func() { sweepProgram() },
		"Compile": func() { Compile(inputs, outputs) },
		"Machine": func() { p.Machine().Run(31, in) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				do()
			}
		})
	}
}

func BenchmarkLongProgram(b *testing.B) {
	vars := testVariables(200)
	nodes := randomNodes(rand.New(rand.NewPCG(1, 2)), vars, []Op{Add, Sub, Mul}, 8000)
	p, in := Compile(Varying(vars...), nodes[len(nodes)-800:]), plainColumns(len(vars))
	for machine := p.Machine(); b.Loop(); {
		machine.Run(Block, in)
	}
}
