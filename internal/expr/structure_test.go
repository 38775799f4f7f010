package expr

import (
	"math"
	"math/rand/v2"
	"testing"
)

// randomTree returns an expression of the leaves that uses any operation.
func randomTree(random *rand.Rand, depth int, leaves ...*Node) *Node {
	if depth == 0 {
		if random.IntN(4) == 0 {
			return leaves[0].graph.Const(float64(random.IntN(13)-6) / 2)
		}
		return leaves[random.IntN(len(leaves))]
	}
	op := Neg + Op(random.IntN(int(If-Neg)+1))
	if random.IntN(2) == 0 {
		op = Add + Op(random.IntN(int(Pow-Add)+1))
	}
	args := make([]*Node, op.Arity())
	for i := range args {
		args[i] = randomTree(random, random.IntN(depth), leaves...)
	}
	return Apply(op, args...)
}

func allFinite(n *Node, at map[*Node]float64) bool {
	finite := true
	Walk(func(m *Node) { finite = finite && math.Abs(m.Eval(at)) < 1e6 }, n)
	return finite
}

func TestEncloseHoldsEveryValue(t *testing.T) {
	g, random := NewGraph(), rand.New(rand.NewPCG(1, 2))
	a, x := g.Var("a"), g.Var("x")
	for trial := range 3000 {
		n := randomTree(random, 3, a, x)
		from, width := float64(random.IntN(7)-4), float64(1+random.IntN(4))
		lo, hi := Enclose(n, map[*Node][2]*Node{a: {g.Const(from), g.Const(from + width)}})
		for range 5 {
			at := map[*Node]float64{a: from + width*random.Float64(), x: 4*random.Float64() - 2}
			v := n.Eval(at)
			if slack := 1e-12 * (1 + math.Abs(v)); allFinite(n, at) && (v < lo.Eval(at)-slack || v > hi.Eval(at)+slack) {
				t.Fatalf("trial %d: %v is not in [%v, %v]", trial, v, lo.Eval(at), hi.Eval(at))
			}
		}
	}
}

func TestEncloseFoldsToConstants(t *testing.T) {
	g := NewGraph()
	a, x := g.Var("a"), g.Var("x")
	if lo, hi := Enclose(Apply(Cos, a).Scale(-2), map[*Node][2]*Node{a: {g.Const(-1), g.Const(4)}}); !lo.Is(-2) || !hi.Is(2) {
		t.Errorf("-2 cos a is in [%v, %v]", lo.Value, hi.Value)
	}
	lo, hi := Enclose(a.Mul(x), map[*Node][2]*Node{a: {g.Const(0), g.Const(math.Inf(1))}})
	if at := map[*Node]float64{x: 0}; lo.Eval(at) != 0 || hi.Eval(at) != 0 {
		t.Errorf("0·a is in [%v, %v]", lo.Eval(at), hi.Eval(at))
	}
}

func TestSeparationKeepsTheValue(t *testing.T) {
	g, random := NewGraph(), rand.New(rand.NewPCG(3, 4))
	a, b, x := g.Var("a"), g.Var("b"), g.Var("x")
	vars := SetOf(a, b)
	total := func(terms []Term) *Node {
		sum := g.Const(0)
		for _, term := range terms {
			if term.Coef.Uses(vars) {
				t.Fatal("a coefficient mentions the variables")
			}
			sum = sum.Add(term.Coef.Mul(term.Factor))
		}
		return sum
	}
	for trial := range 3000 {
		n := randomTree(random, 4, a, b, x)
		at := map[*Node]float64{a: 0.1 + random.Float64(), b: 2*random.Float64() - 1, x: 0.1 + random.Float64()}
		other := map[*Node]float64{a: 0.5, b: 0.25, x: at[x]}
		if !allFinite(n, at) || !allFinite(n, other) {
			continue
		}
		summed, want := total(Summands(n, vars)), n.Eval(at)
		for name, got := range map[string]float64{
			"Summands": summed.Eval(at) - summed.Eval(other) + n.Eval(other),
			"Expander": total(Expander(vars, nil)(n)).Eval(at),
			"Detacher": Detacher(vars, func(m *Node) bool { return m == a })(n).Eval(at),
		} {
			if !(math.Abs(got-want) < 1e-8*(1+math.Abs(want))) {
				t.Errorf("trial %d: %s gives %v, want %v", trial, name, got, want)
			}
		}
	}
}
