// Package expr holds scalar expressions as a graph in which equal subexpressions are one node.
// It parses them, reads their structure, differentiates them, and evaluates them by blocks of points.
package expr

import (
	"math"
	"math/bits"
	"sync"
)

// A Graph owns nodes. It is safe for concurrent use.
type Graph struct {
	mu    sync.Mutex
	vars  map[string]*Node
	slots []*Node // all but the variables, by open addressing; at most half full
	size  int
	spare []Node // nodes are allocated many at a time

	tables tableList
}

// A Node is an immutable expression. Two nodes of one graph are equal exactly when their pointers are.
type Node struct {
	Op    Op
	Args  []*Node
	Value float64 // of a Const
	Name  string  // of a Var
	graph *Graph
	vars  Set
	args  [MaxArity]*Node // the memory of Args
	hash  uint64
}

// NewGraph returns an empty graph.
func NewGraph() *Graph { return &Graph{vars: map[string]*Node{}, slots: make([]*Node, 256)} }

// mixHash spreads the bits of x over the word.
func mixHash(x uint64) uint64 {
	hi, lo := bits.Mul64(x^0x2545f4914f6cdd1d, 0x9e3779b97f4a7c15)
	return hi ^ lo
}

// intern returns the one node with that operation, arguments and value.
func (g *Graph) intern(op Op, args [MaxArity]*Node, value float64) *Node {
	arity, word := op.Arity(), math.Float64bits(value)
	hash := mixHash(word + uint64(op))
	for _, a := range args[:arity] {
		hash = mixHash(hash + a.hash)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	mask := uint64(len(g.slots) - 1)
	slot := hash & mask
	for ; g.slots[slot] != nil; slot = (slot + 1) & mask {
		if n := g.slots[slot]; n.hash == hash && n.Op == op && n.args == args && math.Float64bits(n.Value) == word {
			return n
		}
	}
	n := g.newNode(op, hash)
	n.Value, n.args, n.Args = value, args, n.args[:arity:arity]
	for _, a := range n.Args {
		n.vars = n.vars.Union(a.vars)
	}
	g.slots[slot] = n
	if g.size++; 2*g.size > len(g.slots) {
		g.grow()
	}
	return n
}

func (g *Graph) newNode(op Op, hash uint64) *Node {
	if len(g.spare) == 0 {
		g.spare = make([]Node, 32)
	}
	n := &g.spare[0]
	g.spare = g.spare[1:]
	n.Op, n.graph, n.hash = op, g, hash
	return n
}

func (g *Graph) grow() {
	old := g.slots
	g.slots = make([]*Node, 4*len(old))
	mask := uint64(len(g.slots) - 1)
	for _, n := range old {
		if n == nil {
			continue
		}
		slot := n.hash & mask
		for g.slots[slot] != nil {
			slot = (slot + 1) & mask
		}
		g.slots[slot] = n
	}
}

// Const returns the constant x.
func (g *Graph) Const(x float64) *Node {
	if x == 0 {
		x = 0 // one node for both signs of zero
	}
	return g.intern(Const, [MaxArity]*Node{}, x)
}

// Var returns the variable of that name. Variables that a model cannot mention start with '#'.
func (g *Graph) Var(name string) *Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	n, ok := g.vars[name]
	if !ok {
		index := len(g.vars)
		n = g.newNode(Var, mixHash(^uint64(index)))
		n.Name, n.vars = name, make(Set, index/64+1)
		n.vars[index/64] = 1 << (index % 64)
		g.vars[name] = n
	}
	return n
}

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
