// Package statistic reads expressions of means, quantiles, Gini coefficients and top shares, and evaluates them under any law.
package statistic

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
)

// A Kind is one of the functions of a law, or the value at a point.
type Kind string

// The kinds, as they are written.
const (
	Mean     Kind = "mean"
	Quantile Kind = "quantile"
	Gini     Kind = "gini"
	Top      Kind = "top"
	Value    Kind = "value"
)

// forms spells the call of each kind, and arguments counts its arguments.
var (
	forms     = map[Kind]string{Mean: "mean(e)", Quantile: "quantile(e, p)", Gini: "gini(e)", Top: "top(e, p)", Value: "value(x = 1)"}
	arguments = map[Kind]int{Mean: 1, Quantile: 2, Gini: 1, Top: 2}
)

// A Term is one call in a statistic.
type Term struct {
	Kind
	Var    *expr.Node // that stands for it
	Of     *expr.Node // of states, actions and earlier terms
	Share  float64    // of a Quantile or a Top
	At     map[string][]float64
	Syntax *expr.Syntax
}

// A Statistic is an expression of its terms.
type Statistic struct {
	Expr   *expr.Node
	Terms  []Term
	Syntax *expr.Syntax
}

// A Reader makes statistics. Its methods report faults by fault.Raise.
type Reader struct {
	expr.Resolver
	terms []Term
}

// Read returns the statistic that s spells. A table hides the function of its name.
func (r *Reader) Read(s *expr.Syntax) *Statistic {
	r.terms, r.Call = nil, r.call
	n := r.Scalar(s)
	return &Statistic{n, r.terms, s}
}

// ReadEquation returns the left side of an equation less its right.
func (r *Reader) ReadEquation(s *expr.Syntax) *Statistic {
	r.terms, r.Call = nil, r.call
	form, links, _ := s.Parts()
	if form != expr.ChainForm || links[0].Word != "==" {
		fault.Raise(s.Fault("a condition is an equation, such as mean(a) == 0"))
	}
	sides := s.Operands()
	n := r.Scalar(sides[0]).Sub(r.Scalar(sides[1]))
	return &Statistic{n, r.terms, s}
}

// ReadMean returns the mean of an expression.
func (r *Reader) ReadMean(s *expr.Syntax) *Statistic {
	r.terms, r.Call = nil, r.call
	n := r.add(Term{Kind: Mean, Of: r.Scalar(s), Syntax: s})
	return &Statistic{n, r.terms, s}
}

func (r *Reader) add(t Term) *expr.Node {
	t.Var = r.Graph.Var(fmt.Sprint("#term", len(r.terms)))
	r.terms = append(r.terms, t)
	return t.Var
}

func (r *Reader) call(s *expr.Syntax) (expr.Value, bool) {
	t := Term{Kind: Kind(s.Word), Syntax: s}
	if own, _ := r.Lookup(s); forms[t.Kind] == "" || own.Table != nil {
		return expr.Value{}, false
	}
	_, args, _ := s.Parts()
	switch {
	case t.Kind == Value:
		t.At = r.point(args)
	case len(args) != arguments[t.Kind]:
		fault.Raise(s.Fault("%s is written %s", s.Word, forms[t.Kind]))
	case len(args) == 2:
		if t.Share = r.constants(args[1])[0]; !(t.Share > 0 && t.Share < 1) {
			fault.Raise(args[1].Fault("the share in %s must be between 0 and 1, but is %v", forms[t.Kind], t.Share))
		}
		fallthrough
	default:
		t.Of = r.Scalar(args[0])
	}
	return expr.ScalarValue(r.add(t)), true
}

func (r *Reader) point(args []*expr.Syntax) map[string][]float64 {
	at := map[string][]float64{}
	for _, arg := range args {
		form, sides, _ := arg.Parts()
		if form != expr.OperatorForm || arg.Word != "=" || at[sides[0].Word] != nil {
			fault.Raise(arg.Fault("value takes each state once, by name, as in %s", forms[Value]))
		}
		at[sides[0].Word] = r.constants(sides[1])
	}
	return at
}

func (r *Reader) constants(s *expr.Syntax) (numbers []float64) {
	for _, n := range r.Resolve(s).Nodes {
		if numbers = append(numbers, n.Value); n.Op != expr.Const {
			fault.Raise(s.Fault("%s must be a number or an expression of parameters", s))
		}
	}
	return numbers
}

// Forbid raises a fault if the statistic has one of an agent's variables outside its terms.
func (s *Statistic) Forbid(variables ...*expr.Node) {
	for _, x := range variables {
		if s.Expr.Uses(x.Vars()) {
			fault.Raise(s.Syntax.Fault("%s differs from one agent to the next; put it inside mean, quantile, gini or top", x.Name))
		}
	}
}

// OfLaw reports whether the statistic needs a law.
func (s *Statistic) OfLaw() bool {
	return slices.ContainsFunc(s.Terms, func(t Term) bool { return t.Kind != Value })
}

// OfValue reports whether it holds a value.
func (s *Statistic) OfValue() bool {
	return slices.ContainsFunc(s.Terms, func(t Term) bool { return t.Kind == Value })
}

// A Source gives what statistics are made of.
type Source interface {
	// Mean returns that of an expression, and that of its absolute value.
	Mean(t Term, of *expr.Node) (mean, size float64, err error)
	Sample(t Term, of *expr.Node) (Sample, error)
	Value(t Term) (float64, error)
}

// A Reading is a statistic under one law.
type Reading struct {
	Value float64
	Size  float64 // of its terms, which may cancel
}

// Evaluate returns the statistic, given any other variables that it has.
func (s *Statistic) Evaluate(source Source, given map[*expr.Node]float64) (r Reading, err error) {
	known, constants, sizes := map[*expr.Node]float64{}, map[*expr.Node]*expr.Node{}, make([]float64, len(s.Terms))
	maps.Copy(known, given)
	for k, t := range s.Terms {
		of := t.Of
		if of != nil && slices.ContainsFunc(s.Terms[:k], func(inner Term) bool { return of.Uses(inner.Var.Vars()) }) {
			for _, inner := range s.Terms[:k] {
				constants[inner.Var] = of.Graph().Const(known[inner.Var])
			}
			of = expr.Substitution(constants)(of)
		}
		if known[t.Var], sizes[k], err = t.evaluate(source, of); err != nil {
			return r, err
		}
	}
	if r.Value = s.Expr.Eval(known) + 0; math.IsNaN(r.Value - r.Value) {
		return r, s.Syntax.Fault("%s is not a finite number", s.Syntax)
	}
	for k, t := range s.Terms {
		if size := math.Abs(s.Expr.Diff(t.Var).Eval(known)) * sizes[k]; size < math.Inf(1) {
			r.Size += size
		}
	}
	return r, nil
}

func (t Term) evaluate(source Source, of *expr.Node) (value, size float64, err error) {
	switch t.Kind {
	case Value:
		value, err = source.Value(t)
		return value, math.Abs(value), err
	case Mean:
		return source.Mean(t, of)
	}
	sample, err := source.Sample(t, of)
	if err != nil {
		return 0, 0, err
	}
	if t.Kind == Quantile {
		const lower, upper = 0.1, 0.9 // a mean may be infinite
		return sample.Quantile(t.Share), sample.Quantile(upper) - sample.Quantile(lower), nil
	}
	lorenz := sample.Lorenz()
	switch {
	case lorenz == nil:
		return 0, 0, t.Syntax.Fault("%s needs a positive mean", t.Syntax)
	case t.Kind == Gini:
		return lorenz.Gini(), 1, nil
	}
	return 1 - lorenz.At(1-t.Share), 1, nil
}
