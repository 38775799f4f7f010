package export

import (
	"fmt"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
)

// helpers names the template in functions.c.tmpl of each operation that math.h lacks.
var helpers = map[expr.Op]string{expr.NormInv: "norminv", expr.Polygamma: "polygamma"}

// defineHelpers writes the functions and the tables that some expressions call, unless the file has them already. C warns
// of any that go unused.
func (p *printer) defineHelpers(outputs []*expr.Node) {
	expr.Walk(func(n *expr.Node) {
		t, helper := n.Table(), helpers[n.Op]
		if t != nil {
			helper = "lookup"
		}
		if helper != "" && !p.defined[helper] {
			p.defined[helper] = true
			p.file.fill(p, "functions.c.tmpl", helper, nil)
		}
		if t != nil && p.calls[n.Op] == "" {
			p.defineTable(n.Op, t)
		} else if t == nil && helper != "" {
			p.calls[n.Op] = p.file.Prefix + "_" + helper + "(" + placeholders(n.Op) + ")"
		}
	}, outputs...)
}

func placeholders(op expr.Op) string {
	return strings.Join([]string{"$a", "$b", "$c", "$d"}[:op.Arity()], ", ")
}

// defineTable writes the numbers of a table, and notes how it is called.
func (p *printer) defineTable(op expr.Op, t *expr.Table) {
	degree, net, orders := t.Polynomials()
	name := p.nets[&net[0]] // a table shares its numbers with its derivatives
	if name == "" {
		name = fmt.Sprintf("%s_data_%d", p.file.Prefix, len(p.nets))
		p.nets[&net[0]] = name
		var knots []float64
		for k := range orders {
			knots = append(knots, t.Knots(k)...)
		}
		p.numbers(name+"_knots", knots)
		p.numbers(name+"_net", net)
	}
	axes, first, stride := make([]string, len(orders)), 0, len(net)
	for k, order := range orders {
		count := len(t.Knots(k))
		stride /= max(degree, 1)*(count-1) + 1
		axes[k] = fmt.Sprintf("{%s_knots + %d, %d, %d, %d, %d}", name, first, count, stride, degree, order)
		first += count
	}
	own := fmt.Sprintf("%s_axes_%d", name, len(p.calls))
	p.array("static const struct "+p.file.Prefix+"_data_axis "+own, len(axes), func(k int) string { return axes[k] })
	p.calls[op] = fmt.Sprintf("%s_lookup(%s_net, %s, %d, (const double[]){%s})", p.file.Prefix, name, own, len(axes), placeholders(op))
}
