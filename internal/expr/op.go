package expr

import "math"

// An Op is the operation at a node. Truth values are 1 and 0.
type Op uint32

// The operations, in order of their number of arguments.
const (
	Const Op = iota
	Var

	Neg
	Not
	Abs
	Sign
	Sqrt
	Exp
	Log
	Sin
	Cos
	Tan
	Sinh
	Cosh
	Tanh
	Asin
	Acos
	Atan
	Log1p
	Expm1
	Logistic
	Softplus
	Gamma
	LogGamma
	NormInv
	Erfc
	Erf
	Floor

	Add
	Sub
	Mul
	Div
	Pow
	Min
	Max
	Atan2
	Polygamma // of its first argument; the second is the order, a constant
	Less
	LessEqual
	Equal
	And
	Or

	If
)

// firstTable is where the operations begin that call a table. Each tells the table's place in its graph, and its arity.
const firstTable Op = 1 << 8

// Arity returns the number of arguments.
func (op Op) Arity() int {
	switch {
	case op <= Var:
		return 0
	case op < Add:
		return 1
	case op < If:
		return 2
	case op >= firstTable:
		return int(op%MaxArity) + 1
	}
	return 3
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func sign(x float64) float64 {
	if x > 0 || x < 0 {
		return math.Copysign(1, x)
	}
	return x
}

var unary = [Add]func(float64) float64{
	Neg: func(x float64) float64 { return -x }, Not: func(x float64) float64 { return truth(x == 0) },
	Abs: math.Abs, Sign: sign, Sqrt: math.Sqrt, Exp: math.Exp, Log: math.Log,
	Sin: math.Sin, Cos: math.Cos, Tan: math.Tan, Sinh: math.Sinh, Cosh: math.Cosh, Tanh: math.Tanh,
	Asin: math.Asin, Acos: math.Acos, Atan: math.Atan, Erf: math.Erf, Floor: math.Floor,
	Log1p: math.Log1p, Expm1: math.Expm1, Logistic: logistic, Softplus: softplus, Gamma: gamma, LogGamma: logGamma,
	NormInv: normInv, Erfc: math.Erfc,
}

// apply is Op.apply for any operation of the graph.
func (g *Graph) apply(op Op, x [MaxArity]float64) float64 {
	if op >= firstTable {
		return g.tablesSoFar().of(op).At(x[:]...)
	}
	return op.apply(x[0], x[1], x[2])
}

// apply is the meaning of each operation but a table's. Min and Max pass a NaN on; a comparison with one is false.
func (op Op) apply(x, y, z float64) float64 {
	switch op {
	case Add:
		return x + y
	case Sub:
		return x - y
	case Mul:
		return x * y
	case Div:
		return x / y
	case Pow:
		return math.Pow(x, y)
	case Min:
		return min(x, y)
	case Max:
		return max(x, y)
	case Atan2:
		return math.Atan2(x, y)
	case Polygamma:
		return polygamma(x, y)
	case Less:
		return truth(x < y)
	case LessEqual:
		return truth(x <= y)
	case Equal:
		return truth(x == y)
	case And:
		return truth(x != 0 && y != 0)
	case Or:
		return truth(x != 0 || y != 0)
	case If:
		if x != 0 {
			return y
		}
		return z
	}
	return unary[op](x)
}
