package expr

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

func TestDiffMatchesFiniteDifferences(t *testing.T) {
	random, ops := rand.New(rand.NewPCG(5, 6)), slices.Concat(exactOps, elementaryOps)
	checked := map[Op]int{}
	for range 1500 {
		vars := testVariables(2)
		x, y := random.NormFloat64(), random.NormFloat64()
		at := func(n *Node, step float64) float64 { return n.Eval(map[*Node]float64{vars[0]: x + step, vars[1]: y}) }
		for _, n := range randomNodes(random, vars, ops, 6) {
			const h = 1e-5
			if !(math.Abs(at(n, 0)) < 1e3) {
				break // the nodes after it may be built on it
			}
			forward, backward := (at(n, h)-at(n, 0))/h, (at(n, 0)-at(n, -h))/h
			if !(math.Abs(forward-backward) < 1e-3) {
				break // a kink, or too curved to judge
			}
			got, want := at(n.Diff(vars[0]), 0), (forward+backward)/2
			if math.IsNaN(got) && meetsSingularity(n, map[*Node]float64{vars[0]: x, vars[1]: y}) {
				break
			}
			if checked[n.Op]++; !(math.Abs(got-want) < 1e-6*(1+math.Abs(want))) {
				t.Fatalf("operation %d at %v, %v: slope %v, want %v", n.Op, x, y, got, want)
			}
		}
	}
	for _, op := range ops {
		if checked[op] < 20 {
			t.Errorf("operation %d was checked only %d times", op, checked[op])
		}
	}
}

// meetsSingularity reports whether the chain rule meets a value or a slope that is not finite.
func meetsSingularity(root *Node, at map[*Node]float64) bool {
	values := root.Values(at)
	for n, v := range values {
		x, y := values[n.args[0]], values[n.args[1]]
		if math.IsNaN(v) || math.IsInf(v, 0) || (n.Op == Sqrt || n.Op == Pow) && x <= 0 ||
			(n.Op == Asin || n.Op == Acos) && math.Abs(x) == 1 || n.Op == Atan2 && x == 0 && y == 0 {
			return true
		}
	}
	return false
}

func TestApplyPreservesValues(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	ops := []Op{Neg, Neg, Abs, Add, Sub, Mul, Mul, Div, Pow, Min, Max, If}
	for range 300 {
		vars := testVariables(2)
		g, at := vars[0].graph, map[*Node]float64{vars[0]: random.NormFloat64(), vars[1]: random.NormFloat64()}
		nodes := randomNodes(random, vars, ops, 8)
		for _, x := range []float64{0, 1, -1, 2, 0.5, 3} {
			nodes = append(nodes, g.Const(x))
		}
		for range 100 {
			op := ops[random.IntN(len(ops))]
			args, x := make([]*Node, op.Arity()), [3]float64{}
			for i := range args {
				args[i] = nodes[random.IntN(len(nodes))]
				x[i] = args[i].Eval(at)
			}
			want := op.apply(x[0], x[1], x[2])
			if all := x[0] + x[1] + x[2] + want; math.IsNaN(all) || math.IsInf(all, 0) {
				continue // on paper 0 times anything is 0, and anything less itself
			}
			if got := Apply(op, args...).Eval(at); got != want && !nearFloat(got, want, 1e-15) {
				t.Fatalf("operation %d of %v: %v, want %v", op, x, got, want)
			}
		}
	}
}

func TestEqualExpressionsAreOneNode(t *testing.T) {
	vars := testVariables(3)
	var built [4][]*Node
	var group sync.WaitGroup
	for i := range built {
		group.Go(func() { built[i] = randomNodes(rand.New(rand.NewPCG(9, 10)), vars, exactOps, 5000) })
	}
	group.Wait()
	for _, nodes := range built[1:] {
		if !slices.Equal(nodes, built[0]) {
			t.Fatal("the same steps gave different nodes")
		}
	}
}

// As a tree, x doubled 200 times has 2^200 leaves.
func TestSharedNodesAreVisitedOnce(t *testing.T) {
	vars := testVariables(2)
	n := vars[0]
	for range 200 {
		n = n.Add(n)
	}
	n = Substitution(map[*Node]*Node{vars[0]: vars[1]})(n)
	if slope := n.Diff(vars[1]); !slope.Is(0x1p200) {
		t.Errorf("slope %v, want 2^200", slope.Value)
	}
	if got := Compile(Varying(vars[1]), []*Node{n}).Machine().Run(1, [][]float64{{3}})[0][0]; got != 0x3p200 {
		t.Errorf("got %v, want 3 * 2^200", got)
	}
}
