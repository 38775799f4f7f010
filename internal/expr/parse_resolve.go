package expr

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/fault"
)

// Limits on what expressions may spread into.
const (
	MaxOperations = 500_000 // scalar operations built by one Resolver
	MaxElements   = 1000    // elements of a vector of variables, and rows or columns of a matrix
)

var constants = map[string]float64{"pi": math.Pi, "π": math.Pi, "inf": math.Inf(1)}

// A Value is a scalar, which is one node, or a vector or a matrix of them. That of a name may be a Table.
type Value struct {
	Nodes   []*Node // of a matrix, row by row
	Vector  bool    // also set for a matrix
	Columns int     // 0 unless it is a matrix
	Table   *Table  // which has no Nodes, and can only be called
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
	Call    func(call *Syntax) (Value, bool) // if not nil, the meaning of a call that is no function of its arguments
	spent   int
	known   map[string]bool // Known, once a call has needed it
}

// ParseScalar reads an expression of the given names, such as the value of a flag. Faults begin with label.
func ParseScalar(g *Graph, label, text string, names map[string]*Node) (_ *Node, err error) {
	defer fault.Catch(&err)
	s, err := Parse(Source{Label: label, Text: text})
	if err != nil {
		return nil, err
	}
	r := Over(g, names)
	return r.Scalar(s), nil
}

// Over returns a resolver that knows these names alone.
func Over(g *Graph, names map[string]*Node) Resolver {
	return Resolver{
		Graph: g,
		Known: func() []string { return slices.Sorted(maps.Keys(names)) },
		Lookup: func(name *Syntax) (Value, bool) {
			n, ok := names[name.Word]
			return ScalarValue(n), ok
		},
	}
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
		fault.Raise(s.Fault("%s is %s, where one number is needed; reduce it with sum, dot or norm", s, v.Shape()))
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
		if r.Call != nil {
			if v, ok := r.Call(s); ok {
				return v
			}
		}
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
		if v.Table != nil {
			fault.Raise(s.Fault("%s is a table of %s; call it, as in %[1]s(...)", s.Word, argumentCounts[v.Table.op.Arity()]))
		}
		return v
	}
	if x, ok := constants[s.Word]; ok {
		return ScalarValue(r.Graph.Const(x))
	}
	hint := fault.Suggest(s.Word, append(r.Known(), "pi", "inf"))
	if _, ok := r.function(s); ok {
		hint = "; the function is written " + s.Word + "(...)"
	} else if s.Word == "e" {
		hint = "; write e^x as exp(x)"
	} else if s.Word == "T" && strings.HasSuffix(s.source.Text[:s.from], "^") {
		hint = "; a transpose is written transpose(A)"
	}
	fault.Raise(s.Fault("unknown name %q%s", s, hint))
	return Value{}
}

// each applies op element by element.
func (r *Resolver) each(s *Syntax, op Op, args ...Value) Value {
	return r.spread(s, op == Mul, args, func(operands ...*Node) *Node { return r.apply(s, op, operands...) })
}

// spread applies f element by element. A vector does not spread over a matrix, since A*x is far more often a slip for A@x.
func (r *Resolver) spread(s *Syntax, product bool, args []Value, f func(...*Node) *Node) Value {
	out := args[0]
	for _, a := range args[1:] {
		switch {
		case !out.Vector:
			out = a
		case !a.Vector || len(a.Nodes) == len(out.Nodes) && a.Columns == out.Columns:
		case !a.IsMatrix() && !out.IsMatrix():
			fault.Raise(s.Fault("%s mixes vectors of %d and %d elements", s, len(out.Nodes), len(a.Nodes)))
		case product:
			fault.Raise(s.Fault("%s multiplies %s by %s element by element; the matrix product is @", s, out.Shape(), a.Shape()))
		default:
			fault.Raise(s.Fault("%s mixes %s and %s", s, out.Shape(), a.Shape()))
		}
	}
	r.Spend(s, len(out.Nodes))
	out.Nodes = make([]*Node, len(out.Nodes))
	operands := make([]*Node, len(args))
	for i := range out.Nodes {
		for j, a := range args {
			operands[j] = a.At(i)
		}
		out.Nodes[i] = f(operands...)
	}
	return out
}

// apply is Apply for an operation that s spells.
func (r *Resolver) apply(s *Syntax, op Op, operands ...*Node) *Node {
	n := Apply(op, operands...)
	if r.Origins != nil && r.Origins[n] == nil {
		r.Origins[n] = s
	}
	return n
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
	case s.Word == "@":
		return r.product(s, args[0], args[1])
	case s.Word == "^" && args[0].Columns > 1 && !args[1].Vector && args[1].Nodes[0].Is(-1):
		fault.Raise(s.Fault("%s would act on each element; write inv(A) for the inverse, or 1/A for the reciprocals", s))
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
	items := r.arguments(s)
	if slices.ContainsFunc(items, func(v Value) bool { return v.Vector }) {
		return r.stack(s, items)
	}
	out := Value{Vector: true}
	for _, v := range items {
		out.Nodes = append(out.Nodes, v.Nodes[0])
	}
	return out
}

// index returns an element, or with one index into a matrix, a row.
func (r *Resolver) index(s *Syntax) Value {
	whose, v := s.args[0], r.Resolve(s.args[0])
	place := func(at *Syntax, what string, count int) int {
		i := whole(at, r.Resolve(at))
		if i < 1 || i > count {
			fault.Raise(at.Fault("%s has the %ss 1 to %d, and no %[2]s %[4]d", whose, what, count, i))
		}
		return i - 1
	}
	switch {
	case len(s.args) == 3 && !v.IsMatrix():
		fault.Raise(s.Fault("%s is %s, and only a matrix has two indices", whose, v.Shape()))
	case len(s.args) == 3:
		return ScalarValue(v.Row(place(s.args[1], "row", v.Rows())).Nodes[place(s.args[2], "column", v.Columns)])
	case v.IsMatrix():
		return v.Row(place(s.args[1], "row", v.Rows()))
	case !v.Vector:
		fault.Raise(s.Fault("%s is not a vector", whose))
	}
	return ScalarValue(v.Nodes[place(s.args[1], "element", len(v.Nodes))])
}

// whole returns the integer v, which s spells.
func whole(s *Syntax, v Value) int {
	n := v.Nodes[0]
	if v.Vector || n.Op != Const || n.Value != math.Trunc(n.Value) || math.Abs(n.Value) > math.MaxInt32 {
		fault.Raise(s.Fault("%s must be a constant whole number", s))
	}
	return int(n.Value)
}
