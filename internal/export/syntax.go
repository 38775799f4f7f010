package export

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/lehr-solver/lehr/internal/expr"
)

// number spells x as a double that reads back exactly.
func number(x float64) string {
	switch {
	case math.IsNaN(x):
		return "NAN"
	case math.IsInf(x, 1):
		return "HUGE_VAL"
	case math.IsInf(x, -1):
		return "-HUGE_VAL"
	}
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += "."
	}
	return text
}

// quoted returns a user's text as a string literal. Every byte that could mean something to the compiler, such as the ? of
// a trigraph, is in octal.
func quoted(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte(`"\?`, c) >= 0 {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return `"` + b.String() + `"`
}

// remark returns a user's text for one line of a comment. It keeps nothing that could end the comment, or join two lines.
func remark(text string) string {
	const longest = 200 // letters
	letters := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) || strings.ContainsRune("_[]().,:;'+-=<>%&!", r) {
			return r
		}
		return ' '
	}, text))
	return strings.Join(strings.Fields(string(letters[:min(len(letters), longest)])), " ")
}

// A printer writes C, and keeps the first error.
type printer struct {
	w   io.Writer
	err error

	file    *File
	defined map[string]bool     // the helpers so far
	calls   map[expr.Op]string  // as operations, with those helpers and the tables so far
	nets    map[*float64]string // the name of each table's numbers, by their first
}

func (p *printer) print(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

// array defines an array of n items. C has no empty arrays, so one that would be gets a 0.
func (p *printer) array(declaration string, n int, item func(i int) string) {
	const width = 120 // columns
	p.print(declaration + "[] = {")
	column := width
	for i := 0; i < n && p.err == nil; i++ {
		text := item(i) + ","
		if column += len(text) + 1; column > width {
			p.print("\n ")
			column = len(text) + 2
		}
		p.print(" " + text)
	}
	if n == 0 {
		p.print("0")
	}
	p.print("\n};\n\n")
}

// numbers defines a private array of equally long slices, one after another.
func (p *printer) numbers(name string, slices ...[]float64) {
	n := len(slices[0])
	p.array("static const double "+name, n*len(slices), func(i int) string { return number(slices[i/n][i%n]) })
}

// texts defines a public array of strings, which ends with a null pointer.
func (p *printer) texts(name string, texts []string) {
	p.array("const char *const "+name, len(texts)+1, func(i int) string {
		if i == len(texts) {
			return "0"
		}
		return quoted(texts[i])
	})
}

// operations spells each operation with its arguments a, b and c as $a, $b and $c. As in lehr, min and max pass a NaN on.
var operations = map[expr.Op]string{
	expr.Neg: "-$a", expr.Not: "$a == 0", expr.Abs: "fabs($a)", expr.Sign: "$a > 0 ? 1 : $a < 0 ? -1 : $a",
	expr.Sqrt: "sqrt($a)", expr.Exp: "exp($a)", expr.Log: "log($a)", expr.Erf: "erf($a)", expr.Floor: "floor($a)",
	expr.Sin: "sin($a)", expr.Cos: "cos($a)", expr.Tan: "tan($a)", expr.Sinh: "sinh($a)", expr.Cosh: "cosh($a)",
	expr.Tanh: "tanh($a)", expr.Asin: "asin($a)", expr.Acos: "acos($a)", expr.Atan: "atan($a)", expr.Atan2: "atan2($a, $b)",
	expr.Erfc: "erfc($a)", expr.Log1p: "log1p($a)", expr.Expm1: "expm1($a)",
	expr.Gamma: "$a < 0 ? NAN : tgamma(fabs($a))", expr.LogGamma: "$a < 0 ? NAN : lgamma($a)",
	expr.Logistic: "$a < 0 ? exp($a) / (1 + exp($a)) : 1 / (1 + exp(-$a))", expr.Softplus: "($a > 0 ? $a : 0) + log1p(exp(-fabs($a)))",
	expr.Add: "$a + $b", expr.Sub: "$a - $b", expr.Mul: "$a * $b", expr.Div: "$a / $b", expr.Pow: "pow($a, $b)",
	expr.Min: "$a < $b || isnan($a) ? $a : $b", expr.Max: "$a > $b || isnan($a) ? $a : $b",
	expr.Less: "$a < $b", expr.LessEqual: "$a <= $b", expr.Equal: "$a == $b",
	expr.And: "$a != 0 && $b != 0", expr.Or: "$a != 0 || $b != 0", expr.If: "$a != 0 ? $b : $c",
}

// function defines a private function that fills out[] from in[], which holds the vars. No name of the user's is in it.
func (p *printer) function(name string, vars, outputs []*expr.Node) {
	p.defineHelpers(outputs)
	p.print("static void " + name + "(double *out, const double *in)\n{\n")
	words, temporaries := map[*expr.Node]string{}, 0
	for k, v := range vars {
		words[v] = fmt.Sprintf("in[%d]", k)
	}
	if len(expr.SetOf(outputs...)) == 0 {
		p.print("    (void)in;\n")
	}
	expr.Walk(func(n *expr.Node) {
		switch text, ok := p.calls[n.Op]; {
		case words[n] != "":
		case n.Op == expr.Const && n.Value < 0:
			words[n] = "(" + number(n.Value) + ")"
		case n.Op == expr.Const:
			words[n] = number(n.Value)
		case !ok:
			p.err = fmt.Errorf("the policy has an operation (%d) or a variable (%s) that C is not written for", n.Op, n.Name)
		default:
			for k, arg := range n.Args {
				text = strings.ReplaceAll(text, "$"+"abcd"[k:k+1], words[arg])
			}
			temporaries++
			words[n] = "t" + strconv.Itoa(temporaries)
			p.print("    const double " + words[n] + " = " + text + ";\n")
		}
	}, outputs...)
	for k, n := range outputs {
		p.print(fmt.Sprintf("    out[%d] = %s;\n", k, words[n]))
	}
	p.print("}\n\n")
}
