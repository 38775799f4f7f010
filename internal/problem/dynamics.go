package problem

import (
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

func (c *compiler) dynamics() {
	var wanted []string
	for _, name := range c.StateNames {
		wanted = append(wanted, "d"+name.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(c.Model.Dynamics)) {
		if c.Discrete {
			c.fail("dynamics."+key, "[next] and factor make time discrete, and [dynamics] makes it continuous; use one or the other")
		}
		if !slices.Contains(wanted, key) {
			c.fail("dynamics."+key, "this is the equation of no state%s", fault.Choices(key, wanted))
		}
	}
	for _, name := range c.StateNames {
		if text, ok := c.Model.Dynamics["d"+name.Name]; ok {
			c.equation(name, text)
		}
	}
}

// equation sets the drift, the noise and the jumps of the elements of a state.
func (c *compiler) equation(name Name, text model.Expr) {
	key, discrete := "dynamics.d"+name.Name, name.First < len(c.Regimes)
	if discrete && c.Regimes[name.First].markov {
		c.fail(key, "%s is a regime: it moves by its rates, and has no equation", name.Name)
	}
	s := c.syntax(key, text)
	v := fit(s, c.resolve(s, ofAction|differentialRole|shockRole), name.Size)
	differentials, actions := c.ofRole(differentialRole), expr.SetOf(c.ActionVars()...)
	for i := range name.Size {
		k := name.First + i
		for _, t := range c.form(s, v.At(i), differentials) {
			switch m := c.jumpOf[t.of]; {
			case t.size.Is(0):
				continue
			case t.of == nil:
				fault.Raise(c.origin(t.size, s).Fault("each term of d%s needs a factor dt or a noise such as dW", name.Name))
			case m != nil:
				m.To[k] = m.To[k].Add(t.size)
				continue
			case discrete:
				c.fail(key, "%s is discrete, and so changes only by jumps such as dN, and not with %s", name.Name, t.of.Name[1:])
			}
			c.forbid(s, expr.ScalarValue(t.size), ofAction)
			state := &c.States[k-len(c.Regimes)]
			if t.of.Name == "#dt" {
				state.Drift, state.Controlled = t.size, t.size.Uses(actions)
			} else {
				if _, ok := c.motions[t.of]; !ok {
					c.motions[t.of] = len(c.motions)
				}
				state.Noise = append(state.Noise, Loading{c.motions[t.of], t.size})
			}
			c.checks = append(c.checks, finiteCheck{key: key, node: t.size})
		}
	}
}

// origin returns the syntax that an operation came from, if that is known.
func (c *compiler) origin(n *expr.Node, otherwise *expr.Syntax) *expr.Syntax {
	if s := c.origins[n]; s != nil && len(n.Args) > 0 {
		return s
	}
	return otherwise
}

// A term is size times a differential, or size alone if of is nil.
type term struct{ of, size *expr.Node }

// A form is a sum of terms with distinct differentials.
type form []term

// form splits n, a part of the equation s, by its differentials, and refuses it unless it is linear in them.
func (c *compiler) form(s *expr.Syntax, n *expr.Node, differentials expr.Set) form {
	if f, ok := c.forms[n]; ok {
		return f
	}
	free := func(i int) bool { return !n.Args[i].Uses(differentials) }
	part := func(i int) form { return c.form(s, n.Args[i], differentials) }
	var f form
	switch {
	case !n.Uses(differentials):
		f = form{{nil, n}}
	case n.Op == expr.Var:
		f = form{{n, c.Graph.Const(1)}}
	case n.Op == expr.Neg:
		f = part(0).each((*expr.Node).Neg)
	case n.Op == expr.Add:
		f = part(0).join(part(1), (*expr.Node).Add)
	case n.Op == expr.Sub:
		f = part(0).join(part(1), (*expr.Node).Sub)
	case n.Op == expr.Mul && free(0):
		f = part(1).each(n.Args[0].Mul)
	case (n.Op == expr.Mul || n.Op == expr.Div) && free(1):
		f = part(0).each(func(size *expr.Node) *expr.Node { return expr.Apply(n.Op, size, n.Args[1]) })
	case n.Op == expr.If && free(0):
		f = part(1).join(part(2), n.Args[0].If)
	default:
		at := c.origin(n, s)
		fault.Raise(at.Fault("%s is not linear in dt and the noises; write drift*dt + volatility*dW", at))
	}
	c.resolver.Spend(s, len(f))
	c.forms[n] = f
	return f
}

func (f form) each(change func(*expr.Node) *expr.Node) form {
	out := make(form, len(f))
	for i, t := range f {
		out[i] = term{t.of, change(t.size)}
	}
	return out
}

// join combines the sizes of each differential in f and g. One that is missing has size 0.
func (f form) join(g form, combine func(a, b *expr.Node) *expr.Node) form {
	zero := f[0].size.Graph().Const(0)
	rest := make(map[*expr.Node]*expr.Node, len(g))
	for _, t := range g {
		rest[t.of] = t.size
	}
	out := make(form, 0, len(f)+len(g))
	for _, t := range f {
		other, ok := rest[t.of]
		if !ok {
			other = zero
		}
		delete(rest, t.of)
		out = append(out, term{t.of, combine(t.size, other)})
	}
	for _, t := range g {
		if rest[t.of] != nil {
			out = append(out, term{t.of, combine(zero, t.size)})
		}
	}
	return out
}
