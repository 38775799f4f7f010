package problem

import (
	"fmt"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
)

// A Switch shifts one regime forward through its values, cyclically, at rates that are constant. Unlike other jumps,
// it has the same offset at every node of a grid.
type Switch struct {
	Regime, Shift int
	Rates         []float64 // by the index of the value that it leaves

	regime Regime
}

// Switches lists those that happen at a positive rate somewhere, by regime and then by shift.
func (p *Problem) Switches() []Switch {
	var switches []Switch
	for r, regime := range p.Regimes {
		n := len(regime.Values)
		for shift := 1; shift < len(regime.Rates); shift++ {
			m := Switch{Regime: r, Shift: shift, Rates: make([]float64, n), regime: regime}
			for from := range n {
				m.Rates[from] = regime.Rates[from][m.To(from)]
			}
			if slices.Max(m.Rates) > 0 {
				switches = append(switches, m)
			}
		}
	}
	return switches
}

// To returns the index of the regime's value after the switch, given that before it.
func (m Switch) To(from int) int { return (from + m.Shift) % len(m.Rates) }

// Rate returns the switch's rate as an expression of the point.
func (m Switch) Rate() *expr.Node { return m.byValue(func(from int) float64 { return m.Rates[from] }) }

// After returns n as it is after the switch, as an expression of the point before it.
func (m Switch) After(n *expr.Node) *expr.Node {
	if !n.Uses(m.regime.Var.Vars()) {
		return n
	}
	next := m.byValue(func(from int) float64 { return m.regime.Values[m.To(from)] })
	return expr.Substitution(map[*expr.Node]*expr.Node{m.regime.Var: next})(n)
}

// byValue returns the expression that is entry(k) where the regime has its value k.
func (m Switch) byValue(entry func(k int) float64) *expr.Node {
	g := m.regime.Var.Graph()
	n := g.Const(entry(0))
	for k := 1; k < len(m.Rates); k++ {
		if entry(k) != entry(0) {
			n = expr.Apply(expr.Equal, m.regime.Var, g.Const(m.regime.Values[k])).If(g.Const(entry(k)), n)
		}
	}
	return n
}

// WithSwitchesAsJumps returns the same problem, with a jump in place of each of its Switches.
func (p *Problem) WithSwitchesAsJumps() *Problem {
	q, g := *p, p.Graph
	q.Regimes, q.Jumps = slices.Clone(p.Regimes), slices.Clone(p.Jumps)
	for k, s := range p.Switches() {
		symbol := func(role string) *expr.Node { return g.Var(fmt.Sprint("#", role, " of switch ", k)) }
		to := p.Vars()[:len(p.Regimes)+len(p.States)]
		to[s.Regime], q.Regimes[s.Regime].Rates = s.After(to[s.Regime]), nil
		q.Jumps = append(q.Jumps, &Move{
			Key: "states." + s.regime.Var.Name, To: to, Rate: s.Rate(), Weight: g.Const(1), Amount: g.Const(0),
			Gain: symbol("gain"), Paid: symbol("paid"), Share: symbol("share"),
		})
	}
	return &q
}
