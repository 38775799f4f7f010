package expr

import (
	"errors"
	"slices"
)

// Encoded is a list of expressions that does not belong to a graph, and can be saved as JSON. It is in postfix form over
// a table: the entries are the leaves that the caller names, then the Numbers, and then the result of each operation.
type Encoded struct {
	Numbers []float64
	Ops     []string
	Args    []int // the entries that the operations take, one after another
	Outputs []int
}

// opNames spells the operations in saved files, so it never changes.
var opNames = []string{
	Neg: "neg", Not: "not", Abs: "abs", Sign: "sign", Sqrt: "sqrt", Exp: "exp", Log: "log", Sin: "sin", Cos: "cos", Tan: "tan",
	Sinh: "sinh", Cosh: "cosh", Tanh: "tanh", Asin: "asin", Acos: "acos", Atan: "atan", Log1p: "log1p", Expm1: "expm1",
	Logistic: "logistic", Softplus: "softplus", Gamma: "gamma", LogGamma: "loggamma", NormInv: "norminv", Erfc: "erfc", Erf: "erf",
	Floor: "floor", Add: "+", Sub: "-", Mul: "*", Div: "/", Pow: "^", Min: "min", Max: "max", Atan2: "atan2", Polygamma: "polygamma",
	Less: "less", LessEqual: "at most", Equal: "equal", And: "and", Or: "or", If: "if",
}

// Encode writes expressions of some leaves. It reports false if they hold another variable, a table, or a number that is not finite.
func Encode(leaves, outputs []*Node) (_ *Encoded, ok bool) {
	e, places := &Encoded{}, map[*Node]int{}
	for k, leaf := range slices.Backward(leaves) {
		places[leaf] = k
	}
	var operations []*Node
	var done nodeTable[bool]
	ok = true
	for _, root := range outputs {
		postorder(root, func(n *Node) bool { _, known := places[n]; return !known && !done.has(n) }, func(n *Node) {
			done.set(n, true)
			if ok = ok && n.Op != Var && n.Op < firstTable && n.Value-n.Value == 0; n.Op == Const {
				places[n], e.Numbers = len(leaves)+len(e.Numbers), append(e.Numbers, n.Value)
			} else {
				operations = append(operations, n)
			}
		})
	}
	if !ok {
		return nil, false
	}
	for k, n := range operations {
		places[n], e.Ops = len(leaves)+len(e.Numbers)+k, append(e.Ops, opNames[n.Op])
		for _, arg := range n.Args {
			e.Args = append(e.Args, places[arg])
		}
	}
	for _, n := range outputs {
		e.Outputs = append(e.Outputs, places[n])
	}
	return e, true
}

// Decode returns the expressions, of leaves that stand for those which Encode had.
func (e *Encoded) Decode(g *Graph, leaves []*Node) ([]*Node, error) {
	damaged, table := errors.New("its formulas are inconsistent"), slices.Clone(leaves)
	for _, x := range e.Numbers {
		table = append(table, g.Const(x))
	}
	entries := func(places []int) (nodes []*Node) {
		for _, k := range places {
			if k >= 0 && k < len(table) {
				nodes = append(nodes, table[k])
			}
		}
		return nodes
	}
	rest := e.Args
	for _, name := range e.Ops {
		op := Op(max(slices.Index(opNames, name), 0)) //nolint:gosec // an index of a short list
		args := entries(rest[:min(op.Arity(), len(rest))])
		if op <= Var || len(args) != op.Arity() {
			return nil, damaged
		}
		table, rest = append(table, Apply(op, args...)), rest[len(args):]
	}
	if outputs := entries(e.Outputs); len(outputs) == len(e.Outputs) {
		return outputs, nil
	}
	return nil, damaged
}
