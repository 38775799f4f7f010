package expr

import (
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/internal/fault"
)

// A function is a built-in. Without build, it applies op element by element.
type function struct {
	op        Op
	arguments int // 0 for one or more
	build     func(r *Resolver, s *Syntax, op Op, args []Value) Value
}

var functions = map[string]function{
	"abs": {Abs, 1, nil}, "sign": {Sign, 1, nil}, "floor": {Floor, 1, nil}, "erf": {Erf, 1, nil},
	"sqrt": {Sqrt, 1, nil}, "exp": {Exp, 1, nil}, "log": {Log, 1, nil}, "ln": {Log, 1, nil},
	"sin": {Sin, 1, nil}, "cos": {Cos, 1, nil}, "tan": {Tan, 1, nil},
	"sinh": {Sinh, 1, nil}, "cosh": {Cosh, 1, nil}, "tanh": {Tanh, 1, nil},
	"asin": {Asin, 1, nil}, "acos": {Acos, 1, nil}, "atan": {Atan, 1, nil}, "atan2": {Atan2, 2, nil},
	"if":  {If, 3, nil},
	"min": {Min, 0, foldCall}, "max": {Max, 0, foldCall}, "sum": {Add, 1, foldCall},
	"dot": {Add, 2, dotCall}, "norm": {Add, 1, normCall},
	"shift": {arguments: 2, build: shiftCall},
}

// laterFunctions came after the first release, so a name that a model defines hides them.
var laterFunctions = map[string]function{
	"transpose": {arguments: 1, build: transposeCall}, "diag": {arguments: 1, build: diagCall}, "eye": {arguments: 1, build: eyeCall},
	"trace": {Add, 1, traceCall}, "outer": {Mul, 2, outerCall},
	"inv": {arguments: 1, build: invCall}, "cholesky": {arguments: 1, build: choleskyCall},

	"normcdf": formula(1, normCDF), "normpdf": formula(1, normPDF), "norminv": {NormInv, 1, nil}, "erfc": {Erfc, 1, nil},
	"ceil": formula(1, ceil), "round": formula(1, round), "mod": formula(2, mod), "clip": formula(3, clip), "clamp": formula(3, clip),
	"log10": formula(1, logarithm(10)), "log2": formula(1, logarithm(2)), "log1p": {Log1p, 1, nil}, "expm1": {Expm1, 1, nil},
	"pow": {Pow, 2, nil}, "hypot": formula(2, hypot), "gamma": {Gamma, 1, nil}, "lgamma": {LogGamma, 1, nil},
	"logistic": {Logistic, 1, nil}, "logit": formula(1, logit), "softplus": {Softplus, 1, nil},
}

// IsReserved reports whether a call of that name means a built-in, whatever a model defines.
func IsReserved(name string) bool {
	_, ok := functions[name]
	return ok
}

// function returns the built-in or the table of that name.
func (r *Resolver) function(s *Syntax) (function, bool) {
	if f, ok := functions[s.Word]; ok {
		return f, true
	}
	if r.known == nil {
		r.known = map[string]bool{}
		for _, name := range r.Known() {
			r.known[name] = true
		}
	}
	if !r.known[s.Word] {
		f, ok := laterFunctions[s.Word]
		return f, ok
	}
	if v, _ := r.Lookup(s); v.Table != nil {
		return function{op: v.Table.op, arguments: v.Table.op.Arity()}, true
	}
	return function{}, false
}

// foreignFunctions are those of other languages, with what to write for them.
var foreignFunctions = map[string]string{
	"power": "x^y", "ceiling": "ceil(x)", "fmod": "mod(x, y)", "sigmoid": "logistic(x)", "expit": "logistic(x)", "gammaln": "lgamma(x)",
	"pnorm": "normcdf(x)", "ndtr": "normcdf(x)", "Phi": "normcdf(x)", "dnorm": "normpdf(x)", "qnorm": "norminv(p)",
	"interp": "the points under [tables], and call the table by its name",
	"where":  "if(condition, yes, no)", "ifelse": "if(condition, yes, no)", "maximum": "max(x, y)", "minimum": "min(x, y)",
	"matmul": "A@B", "identity": "eye(n)", "chol": "cholesky(A)", "solve": "inv(A)@b",
}

var argumentCounts = [MaxArity + 1]string{"one or more arguments", "one argument", "two arguments", "three arguments", "four arguments"}

func (r *Resolver) call(s *Syntax) Value {
	f, ok := r.function(s)
	names := func() []string {
		tables := r.Graph.tableNames()
		return slices.Concat(slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(laterFunctions)), tables)
	}
	switch {
	case !ok && len(s.args) == 1 && s.args[0].Word == "t" && (r.known[s.Word] || fault.Suggest(s.Word, names()) == ""):
		fault.Raise(s.Fault("%s is not a function; for its value at time t, write %[1]s alone", excerpt(s.Word)))
	case !ok && r.known[s.Word]:
		fault.Raise(s.Fault("%s is not a function; a product is written %[1]s*(...)", s.Word))
	case !ok && foreignFunctions[s.Word] != "":
		fault.Raise(s.Fault("unknown function %q; write %s", s.Word, foreignFunctions[s.Word]))
	case !ok:
		fault.Raise(s.Fault("unknown function %q%s", excerpt(s.Word), fault.Suggest(s.Word, names())))
	case len(s.args) == 0 || f.arguments != 0 && len(s.args) != f.arguments:
		fault.Raise(s.Fault("%s takes %s, not %d", s.Word, argumentCounts[f.arguments], len(s.args)))
	case f.build != nil:
		return f.build(r, s, f.op, r.arguments(s))
	}
	return r.each(s, f.op, r.arguments(s)...)
}

// foldCall joins several arguments element by element, or the elements of a single one.
func foldCall(r *Resolver, s *Syntax, op Op, args []Value) Value {
	if len(args) == 1 {
		elements := args[0].Nodes
		args = nil
		for _, n := range elements {
			args = append(args, ScalarValue(n))
		}
	}
	total := args[0]
	for _, a := range args[1:] {
		total = r.each(s, op, total, a)
	}
	return total
}

func dotCall(r *Resolver, s *Syntax, op Op, args []Value) Value {
	vectorsOnly(s, args, "; the matrix product is A@x")
	return foldCall(r, s, op, []Value{r.each(s, Mul, args...)})
}

func normCall(r *Resolver, s *Syntax, op Op, args []Value) Value {
	if len(args[0].Nodes) == 1 {
		return r.each(s, Abs, ScalarValue(args[0].Nodes[0]))
	}
	return r.each(s, Sqrt, foldCall(r, s, op, []Value{r.each(s, Mul, args[0], args[0])}))
}

func shiftCall(r *Resolver, s *Syntax, _ Op, args []Value) Value {
	vectorsOnly(s, args, "")
	nodes := args[0].Nodes
	r.Spend(s, len(nodes))
	k := (whole(s.args[1], args[1])%len(nodes) + len(nodes)) % len(nodes)
	return Value{Nodes: slices.Concat(nodes[k:], nodes[:k]), Vector: args[0].Vector}
}
