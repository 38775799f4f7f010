package problem

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

// maxVariables limits the states, actions and noises of a model together, with vectors spread out.
const maxVariables = 4000

// A role is what a variable stands for.
type role uint8

const (
	stateRole role = 1 << iota
	timeRole
	actionRole
	differentialRole
	shockRole
	choiceRole // of an impulse or an event
	valueRole

	constant role = 0
	ofPoint       = stateRole | timeRole
	ofAction      = ofPoint | actionRole
	ofMove        = ofPoint | shockRole | choiceRole
)

// A definition gives a name its value, when that is first needed. So definitions may come in any order.
type definition struct {
	key     string
	syntax  *expr.Syntax // of a parameter or a let
	resolve func() expr.Value
	value   expr.Value
}

// A compiler builds a Problem. Its methods report faults by fault.Raise.
type compiler struct {
	*Problem
	resolver  expr.Resolver
	pending   []string       // the names being resolved, outermost first
	noiseSize map[string]int // 0 for a scalar
	motions   map[*expr.Node]int
	forms     map[*expr.Node]form
	drawn     []*Shock
	jumpOf    map[*expr.Node]*Move // by its differential
	factor    *expr.Node           // of discounting, in discrete time
	movesMade int
	shifts    map[string]*expr.Node // see Problem.Along
}

func (c *compiler) fail(key, format string, args ...any) {
	fault.Raise(fault.At(c.Model.Position(key), "%s: %s", label(key), fmt.Sprintf(format, args...)))
}

// label is a key without the indices of array elements.
func label(key string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(key, "."), func(part string) bool {
		return strings.Trim(part, "0123456789") == ""
	}), ".")
}

func element(key string, i int) string { return fmt.Sprintf("%s.%d", key, i) }

func parse(source expr.Source) *expr.Syntax {
	s, err := expr.Parse(source)
	fault.Raise(err)
	return s
}

func (c *compiler) syntax(key string, text model.Expr) *expr.Syntax {
	m := c.Model
	place := func(offset int) fault.Position { return m.PositionIn(key, offset) }
	return parse(expr.Source{Label: label(key), Text: string(text), Place: place})
}

func (c *compiler) define(table, name string, d *definition) {
	d.key = table + "." + name
	switch other := c.names[name]; {
	case name == "t" || name == "dt":
		c.fail(d.key, "%s is reserved for time; choose another name", name)
	case !expr.IsName(name):
		c.fail(d.key, "%q cannot be a name: use letters, digits and _, begin with a letter, and avoid and, or, not", name)
	case other != nil:
		c.fail(d.key, "%s is already defined, as %s", name, other.key)
	}
	c.names[name] = d
}

// value returns the value of a defined name.
func (c *compiler) value(name string) expr.Value {
	d := c.names[name]
	if d.value.Nodes != nil {
		return d.value
	}
	if i := slices.Index(c.pending, name); i >= 0 {
		cycle := slices.Concat(c.pending[i:], []string{name})
		if len(cycle) > 8 {
			cycle = slices.Replace(cycle, 6, len(cycle)-1, "...")
		}
		c.fail(d.key, "%s is defined in terms of itself: %s", name, strings.Join(cycle, " -> "))
	}
	c.pending = append(c.pending, name)
	d.value = d.resolve()
	d.resolve = nil
	c.pending = c.pending[:len(c.pending)-1]
	return d.value
}

func (c *compiler) lookup(s *expr.Syntax) (expr.Value, bool) {
	name := s.Word
	if c.names[name] != nil {
		return c.value(name), true
	}
	if state, ok := strings.CutPrefix(name, "d"); ok && c.names[state] != nil && c.names[state].key == "states."+state {
		if isNoise(name) {
			fault.Raise(s.Fault("%s could be a Brownian motion or the change in the state %s; rename one of them", name, state))
		}
		fault.Raise(s.Fault("%s cannot stand in an expression; write out its equation, or name that under [let]", name))
	}
	switch {
	case name == "t" && c.Model.Horizon == "":
		fault.Raise(s.Fault("t needs a horizon under [%s]", c.Model.Objective()))
	case name == "t":
		return expr.ScalarValue(c.Time), true
	case name == "value":
		v := c.variables("running", name, 0, valueRole)
		c.names[name] = &definition{value: v}
		return v, true
	case name == "dt" || isNoise(name):
		v := c.variables("dynamics", "#"+name, c.noiseSize[name], differentialRole)
		c.names[name] = &definition{value: v}
		return v, true
	case strings.TrimRight(name, "_0123456789") == "dN":
		fault.Raise(s.Fault("%s looks like a jump; give it a rate under [jumps.%s]. A Brownian motion is dW, dB or dZ", name, name[1:]))
	}
	return expr.Value{}, false
}

func (p *Problem) known() []string { return slices.Sorted(maps.Keys(p.names)) }

// hints returns the names to offer in place of an unknown one.
func (c *compiler) hints() []string {
	names := append(c.known(), "dt", "dW", "dW1", "dW2", "dB", "dZ")
	slices.Sort(names)
	return slices.Compact(names)
}

// variables makes a scalar variable if size is 0, and otherwise a vector of them.
func (c *compiler) variables(key, name string, size int, r role) expr.Value {
	v := expr.Value{Nodes: make([]*expr.Node, max(size, 1)), Vector: size > 0}
	if len(c.roles)+len(v.Nodes) > maxVariables {
		c.fail(key, "a model may have at most %d states, actions and noises in all", maxVariables)
	}
	for i := range v.Nodes {
		if v.Vector {
			v.Nodes[i] = c.Graph.Var(fmt.Sprintf("%s[%d]", name, i+1))
		} else {
			v.Nodes[i] = c.Graph.Var(name)
		}
		c.roles[v.Nodes[i]] = r
	}
	return v
}

// forbid refuses a value that depends on anything but the allowed roles, and points to the name that brings it in.
func (p *Problem) forbid(s *expr.Syntax, v expr.Value, allowed role) {
	used := expr.SetOf(v.Nodes...)
	if len(used) == 0 {
		return
	}
	var culprit *expr.Node
	for x, r := range p.roles {
		if r&allowed == 0 && x.Uses(used) && (culprit == nil || x.Name < culprit.Name) {
			culprit = x
		}
	}
	if culprit == nil {
		return
	}
	at := s
	s.Names(func(name *expr.Syntax) {
		if d := p.names[name.Word]; at == s && d != nil && culprit.Uses(expr.SetOf(d.value.Nodes...)) {
			at = name
		}
	})
	name := strings.TrimPrefix(culprit.Name, "#")
	switch {
	case p.roles[culprit] == differentialRole:
		fault.Raise(at.Fault("%s belongs only in the equations under [dynamics]", name))
	case allowed == constant:
		fault.Raise(at.Fault("this must be a number or an expression of parameters, but it depends on %s", name))
	case p.roles[culprit] == shockRole:
		fault.Raise(at.Fault("the shock %s belongs only where a move goes, and in its amount", name))
	case p.roles[culprit] == choiceRole:
		fault.Raise(at.Fault("%s belongs only in the move that chooses it", name))
	case p.roles[culprit] == valueRole:
		fault.Raise(at.Fault("value belongs only in running"))
	}
	fault.Raise(at.Fault("this cannot depend on the action %s", name))
}

// resolve returns the value of s, which may depend on the allowed roles.
func (c *compiler) resolve(s *expr.Syntax, allowed role) expr.Value {
	v := c.resolver.Resolve(s)
	c.resolver.Spend(s, len(v.Nodes))
	c.forbid(s, v, allowed)
	for _, n := range v.Nodes {
		if n.Op == expr.Const && math.IsNaN(n.Value) {
			fault.Raise(s.Fault("%s is not a number (NaN)", s))
		}
	}
	return v
}

// sized resolves an expression that gives one number for all of size elements, or one for each.
func (c *compiler) sized(key string, text model.Expr, size int, allowed role) expr.Value {
	s := c.syntax(key, text)
	return fit(s, c.resolve(s, allowed), size)
}

func fit(s *expr.Syntax, v expr.Value, size int) expr.Value {
	switch n := len(v.Nodes); {
	case n == 1:
		v.Vector, v.Columns = false, 0
	case v.IsMatrix() && size == 1:
		fault.Raise(s.Fault("%s is %s, where one number is needed; reduce it, as in x@Q@x", s, v.Shape()))
	case v.IsMatrix():
		fault.Raise(s.Fault("%s is %s, where a vector of %d is needed; multiply it by a vector with @", s, v.Shape(), size))
	case size == 1:
		fault.Raise(s.Fault("%s is a vector of %d, where one number is needed; index it, or use sum, dot or norm", s, n))
	case n != size:
		fault.Raise(s.Fault("%s is a vector of %d, where %d are needed", s, n, size))
	}
	return v
}

func (c *compiler) pair(key string, p model.Pair, size int, allowed role) [2]expr.Value {
	return [2]expr.Value{c.sized(element(key, 0), p[0], size, allowed), c.sized(element(key, 1), p[1], size, allowed)}
}

// finite returns a constant's value.
func (c *compiler) finite(key string, n *expr.Node) float64 {
	if math.IsInf(n.Value, 0) {
		c.fail(key, "this must be finite, not %v", n.Value)
	}
	return n.Value
}

func (c *compiler) number(key string, text model.Expr) float64 {
	return c.finite(key, c.sized(key, text, 1, constant).Nodes[0])
}

// wholeRounding is how far from a whole number a computed count may be.
const wholeRounding = 1e-9

// count returns a whole number from least to most, or 0 if text is absent.
func (c *compiler) count(key string, text model.Expr, least, most int) int {
	if text == "" {
		return 0
	}
	x := c.number(key, text)
	n := math.Round(x)
	if math.Abs(x-n) > wholeRounding || n < float64(least) || n > float64(most) {
		c.fail(key, "this must be a whole number from %d to %d, not %s", least, most, spell(x))
	}
	return int(n)
}

// flat refuses a matrix.
func flat(s *expr.Syntax, v expr.Value) expr.Value {
	if v.IsMatrix() {
		fault.Raise(s.Fault("%s is %s, where a number or a vector is needed", s, v.Shape()))
	}
	return v
}

// numbers returns a list of finite constants, with vectors spread out.
func (c *compiler) numbers(key string, list []model.Expr) []float64 {
	var xs []float64
	for i, text := range list {
		at := element(key, i)
		s := c.syntax(at, text)
		for _, n := range flat(s, c.resolve(s, constant)).Nodes {
			xs = append(xs, c.finite(at, n))
		}
	}
	return xs
}

// normal returns the mean and standard deviation of element i.
func (c *compiler) normal(key string, law [2]expr.Value, i int) (mean, sd float64) {
	mean, sd = c.finite(key, law[0].At(i)), c.finite(key, law[1].At(i))
	if sd < 0 {
		c.fail(element(key, 1), "the standard deviation %s is negative", spell(sd))
	}
	return mean, sd
}

// An option is a key, and whether the model gives it.
type option struct {
	key   string
	given bool
}

// exclude refuses the options of a table that do not apply.
func (c *compiler) exclude(table, reason string, options ...option) {
	for _, o := range options {
		if o.given {
			c.fail(table+"."+o.key, "this does not apply to %s", reason)
		}
	}
}
