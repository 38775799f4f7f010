package expr

import (
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
)

// Limits on what expressions may spread into.
const (
	MaxOperations = 500_000 // scalar operations built by one Resolver
	MaxElements   = 1000    // elements of a vector of variables
)

var constants = map[string]float64{"pi": math.Pi, "π": math.Pi, "inf": math.Inf(1)}

// A Value is a scalar, which is one node, or a vector of them.
type Value struct {
	Nodes  []*Node
	Vector bool
}

// ScalarValue returns n as a Value.
func ScalarValue(n *Node) Value { return Value{Nodes: []*Node{n}} }

// At returns element i, counted from 0. A scalar stands for every element.
func (v Value) At(i int) *Node {
	if v.Vector {
		return v.Nodes[i]
	}
	return v.Nodes[0]
}

// A Resolver turns syntax into nodes. Its methods report faults by fault.Raise.
type Resolver struct {
	Graph   *Graph
	Lookup  func(name *Syntax) (Value, bool) // the meaning of a name, which hides a constant's
	Known   func() []string                  // the names that Lookup has, for hints
	Origins map[*Node]*Syntax                // if not nil, it receives the syntax that first gave each node
	spent   int
}

// ParseScalar reads an expression of the given names, such as the value of a flag. Faults begin with label.
func ParseScalar(g *Graph, label, text string, names map[string]*Node) (_ *Node, err error) {
	defer fault.Catch(&err)
	s, err := Parse(Source{Label: label, Text: text})
	if err != nil {
		return nil, err
	}
	r := Resolver{
		Graph: g,
		Known: func() []string { return slices.Sorted(maps.Keys(names)) },
		Lookup: func(name *Syntax) (Value, bool) {
			n, ok := names[name.Word]
			return ScalarValue(n), ok
		},
	}
	return r.Scalar(s), nil
}

// Spend counts operations made for s against MaxOperations.
func (r *Resolver) Spend(s *Syntax, operations int) {
	if r.spent += operations; r.spent > MaxOperations {
		fault.Raise(s.Fault("the expressions come to more than %d operations", MaxOperations))
	}
}

// Scalar resolves s, which must be one number.
func (r *Resolver) Scalar(s *Syntax) *Node {
	v := r.Resolve(s)
	if len(v.Nodes) != 1 {
		fault.Raise(s.Fault("%s is a vector of %d, where one number is needed; reduce it with sum, dot or norm", s, len(v.Nodes)))
	}
	return v.Nodes[0]
}

// Resolve returns the value of s.
func (r *Resolver) Resolve(s *Syntax) Value {
	switch s.kind {
	case numberSyntax:
		return ScalarValue(r.Graph.Const(s.value))
	case nameSyntax:
		return r.name(s)
	case chainSyntax:
		return r.chain(s)
	case callSyntax:
		return r.call(s)
	case indexSyntax:
		return r.index(s)
	case listSyntax:
		return r.list(s)
	}
	return r.operator(s, r.arguments(s)...)
}

func (r *Resolver) arguments(s *Syntax) []Value {
	args := make([]Value, len(s.args))
	for i, a := range s.args {
		args[i] = r.Resolve(a)
	}
	return args
}

func (r *Resolver) name(s *Syntax) Value {
	if v, ok := r.Lookup(s); ok {
		return v
	}
	if x, ok := constants[s.Word]; ok {
		return ScalarValue(r.Graph.Const(x))
	}
	hint := fault.Suggest(s.Word, append(r.Known(), "pi", "inf"))
	if _, ok := functions[s.Word]; ok {
		hint = "; the function is written " + s.Word + "(...)"
	} else if s.Word == "e" {
		hint = "; write e^x as exp(x)"
	}
	fault.Raise(s.Fault("unknown name %q%s", s, hint))
	return Value{}
}

// each applies op element by element.
func (r *Resolver) each(s *Syntax, op Op, args ...Value) Value {
	out, size := Value{}, 1
	for _, a := range args {
		if a.Vector && out.Vector && len(a.Nodes) != size {
			fault.Raise(s.Fault("%s mixes vectors of %d and %d elements", s, size, len(a.Nodes)))
		}
		if a.Vector {
			out.Vector, size = true, len(a.Nodes)
		}
	}
	r.Spend(s, size)
	out.Nodes = make([]*Node, size)
	for i := range out.Nodes {
		var operands [3]*Node
		for j, a := range args {
			operands[j] = a.At(i)
		}
		n := Apply(op, operands[:len(args)]...)
		if r.Origins != nil && r.Origins[n] == nil {
			r.Origins[n] = s
		}
		out.Nodes[i] = n
	}
	return out
}

var operators = map[string]Op{
	"+": Add, "-": Sub, "*": Mul, "/": Div, "^": Pow, "<": Less, "<=": LessEqual, "==": Equal, "and": And, "or": Or,
}

func (r *Resolver) operator(s *Syntax, args ...Value) Value {
	switch prefix := len(args) == 1; {
	case prefix && s.Word == "+":
		return args[0]
	case prefix && s.Word == "-":
		return r.each(s, Neg, args...)
	case s.Word == "not":
		return r.each(s, Not, args...)
	case s.Word == ">":
		return r.each(s, Less, args[1], args[0])
	case s.Word == ">=":
		return r.each(s, LessEqual, args[1], args[0])
	case s.Word == "!=":
		return r.each(s, Not, r.each(s, Equal, args...))
	}
	return r.each(s, operators[s.Word], args...)
}

func (r *Resolver) chain(s *Syntax) Value {
	var all Value
	left := r.Resolve(s.args[0].args[0])
	for i, link := range s.args {
		right := r.Resolve(link.args[1])
		if holds := r.operator(link, left, right); i == 0 {
			all = holds
		} else {
			all = r.each(s, And, all, holds)
		}
		left = right
	}
	return all
}

func (r *Resolver) list(s *Syntax) Value {
	if len(s.args) == 0 {
		fault.Raise(s.Fault("the vector is empty"))
	}
	out := Value{Vector: true}
	for _, a := range s.args {
		v := r.Resolve(a)
		if v.Vector {
			fault.Raise(a.Fault("an element of a vector must be one number; there are no matrices"))
		}
		out.Nodes = append(out.Nodes, v.Nodes[0])
	}
	return out
}

func (r *Resolver) index(s *Syntax) Value {
	v := r.Resolve(s.args[0])
	if !v.Vector {
		fault.Raise(s.Fault("%s is not a vector", s.args[0]))
	}
	i := whole(s.args[1], r.Resolve(s.args[1]))
	if i < 1 || i > len(v.Nodes) {
		fault.Raise(s.args[1].Fault("%s has the elements 1 to %d, and no element %d", s.args[0], len(v.Nodes), i))
	}
	return ScalarValue(v.Nodes[i-1])
}

// whole returns the integer v, which s spells.
func whole(s *Syntax, v Value) int {
	n := v.Nodes[0]
	if v.Vector || n.Op != Const || n.Value != math.Trunc(n.Value) || math.Abs(n.Value) > math.MaxInt32 {
		fault.Raise(s.Fault("%s must be a constant whole number", s))
	}
	return int(n.Value)
}
