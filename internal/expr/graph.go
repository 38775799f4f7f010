// Package expr holds scalar expressions as a graph in which equal subexpressions are one node.
// It parses them, reads their structure, differentiates them, and evaluates them by blocks of points.
package expr

import (
	"math"
	"slices"
	"sync"
)

// A Graph owns nodes. It is safe for concurrent use.
type Graph struct {
	mu    sync.Mutex
	nodes map[key]*Node
	vars  int
}

type key struct {
	op   Op
	args [3]*Node
	bits uint64
	name string
}

// A Node is an immutable expression. Two nodes of one graph are equal exactly when their pointers are.
type Node struct {
	Op    Op
	Args  []*Node
	Value float64 // of a Const
	Name  string  // of a Var
	graph *Graph
	vars  Set
}

// NewGraph returns an empty graph.
func NewGraph() *Graph { return &Graph{nodes: map[key]*Node{}} }

func (g *Graph) intern(k key) *Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n, ok := g.nodes[k]; ok {
		return n
	}
	n := &Node{Op: k.op, Value: math.Float64frombits(k.bits), Name: k.name, graph: g}
	n.Args = slices.Clone(k.args[:k.op.Arity()])
	for _, a := range n.Args {
		n.vars = n.vars.Union(a.vars)
	}
	if k.op == Var {
		n.vars = make(Set, g.vars/64+1)
		n.vars[g.vars/64] = 1 << (g.vars % 64)
		g.vars++
	}
	g.nodes[k] = n
	return n
}

// Const returns the constant x.
func (g *Graph) Const(x float64) *Node {
	if x == 0 {
		x = 0 // one node for both signs of zero
	}
	return g.intern(key{op: Const, bits: math.Float64bits(x)})
}

// Var returns the variable of that name. Variables that a model cannot mention start with '#'.
func (g *Graph) Var(name string) *Node { return g.intern(key{op: Var, name: name}) }

// Sum adds any number of terms.
func (g *Graph) Sum(terms ...*Node) *Node {
	total := g.Const(0)
	for _, t := range terms {
		total = total.Add(t)
	}
	return total
}

// Graph returns the graph that owns n.
func (n *Node) Graph() *Graph { return n.graph }

// Is reports whether n is the constant x.
func (n *Node) Is(x float64) bool { return n.Op == Const && n.Value == x }

// Vars returns the variables that n mentions.
func (n *Node) Vars() Set { return n.vars }

// Uses reports whether n mentions any variable of s.
func (n *Node) Uses(s Set) bool { return n.vars.Meets(s) }

// Add returns n + m.
func (n *Node) Add(m *Node) *Node { return Apply(Add, n, m) }

// Sub returns n - m.
func (n *Node) Sub(m *Node) *Node { return Apply(Sub, n, m) }

// Mul returns n * m.
func (n *Node) Mul(m *Node) *Node { return Apply(Mul, n, m) }

// Div returns n / m.
func (n *Node) Div(m *Node) *Node { return Apply(Div, n, m) }

// Min returns the lesser of n and m.
func (n *Node) Min(m *Node) *Node { return Apply(Min, n, m) }

// Max returns the greater of n and m.
func (n *Node) Max(m *Node) *Node { return Apply(Max, n, m) }

// Less returns n < m, as 1 or 0.
func (n *Node) Less(m *Node) *Node { return Apply(Less, n, m) }

// Neg returns -n.
func (n *Node) Neg() *Node { return Apply(Neg, n) }

// Abs returns |n|.
func (n *Node) Abs() *Node { return Apply(Abs, n) }

// Scale returns x * n.
func (n *Node) Scale(x float64) *Node { return Apply(Mul, n.graph.Const(x), n) }

// Plus returns x + n.
func (n *Node) Plus(x float64) *Node { return Apply(Add, n.graph.Const(x), n) }

// Power returns n^x.
func (n *Node) Power(x float64) *Node { return Apply(Pow, n, n.graph.Const(x)) }

// If returns yes where n is not 0, and no elsewhere.
func (n *Node) If(yes, no *Node) *Node { return Apply(If, n, yes, no) }

// A Set is a set of the variables of one graph. It is never changed in place.
type Set []uint64

// SetOf returns the variables that the nodes mention.
func SetOf(nodes ...*Node) Set {
	var s Set
	for _, n := range nodes {
		s = s.Union(n.vars)
	}
	return s
}

// Meets reports whether s and t share a variable.
func (s Set) Meets(t Set) bool {
	for i := range min(len(s), len(t)) {
		if s[i]&t[i] != 0 {
			return true
		}
	}
	return false
}

// Within reports whether every variable of s is in t.
func (s Set) Within(t Set) bool {
	for i, w := range s {
		if w != 0 && (i >= len(t) || w&^t[i] != 0) {
			return false
		}
	}
	return true
}

// Union returns the variables in s or t.
func (s Set) Union(t Set) Set {
	if t.Within(s) {
		return s
	}
	if s.Within(t) {
		return t
	}
	u := make(Set, max(len(s), len(t)))
	copy(u, s)
	for i, w := range t {
		u[i] |= w
	}
	return u
}
