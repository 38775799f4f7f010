package problem

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/statistic"
	"github.com/lehr-solver/lehr/model"
)

// An Unknown is a parameter that a condition determines. A problem is compiled with its Guess.
type Unknown struct {
	Name, Key string
	Range     [2]float64 // its ends may be infinite
	Guess     float64
	Guessed   bool // the model gave the Guess
	Moves     bool // it is a function of time
}

// maxUnknowns limits those of a model. Each costs one more solve for a Jacobian.
const maxUnknowns = 32

// declareUnknowns enters each as a parameter. One that is Set is no longer unknown, and its condition is dropped.
func (c *compiler) declareUnknowns() {
	if len(c.Model.Equilibrium) > maxUnknowns {
		c.fail("equilibrium", "a model may have at most %d unknowns", maxUnknowns)
	}
	for _, u := range c.Model.Equilibrium {
		c.define("equilibrium", u.Name, &definition{resolve: func() expr.Value {
			if path := c.path(u.Name); path != nil {
				return expr.ScalarValue(path)
			}
			if text, ok := c.Set[u.Name]; ok {
				s := parse(expr.Source{Label: "Input.Set " + u.Name, Text: text})
				return fit(s, c.resolve(s, constant), 1)
			}
			return expr.ScalarValue(c.Graph.Const(c.unknown(u).Guess))
		}})
	}
}

func (c *compiler) unknown(u model.Unknown) Unknown {
	own := Unknown{Name: u.Name, Key: "equilibrium." + u.Name, Range: [2]float64{math.Inf(-1), math.Inf(1)}, Guessed: u.Guess != ""}
	if u.Range != (model.Pair{}) {
		ends := c.pair(own.Key+".range", u.Range, 1, constant)
		if own.Range = [2]float64{ends[0].Nodes[0].Value, ends[1].Nodes[0].Value}; !(own.Range[0] < own.Range[1]) {
			c.fail(own.Key+".range", "the range %s must ascend", spellAll(own.Range[:]))
		}
	}
	if own.Guess = own.Range[0]/2 + own.Range[1]/2; own.Guessed {
		own.Guess = c.number(own.Key+".guess", u.Guess)
	}
	switch {
	case u.Condition == "":
		c.fail(own.Key, `%s needs a condition, such as "mean(a) == 0"`, u.Name)
	case !isFinite(own.Guess):
		c.fail(own.Key, "%s needs a finite range or a guess", u.Name)
	case own.Guess < own.Range[0] || own.Guess > own.Range[1]:
		c.fail(own.Key+".guess", "the guess %s is outside the range %s", spell(own.Guess), spellAll(own.Range[:]))
	}
	return own
}

// population compiles the renewal of the law, the unknowns and the transition.
func (c *compiler) population() {
	m := c.Model
	if c.Renewed = m.Population.Renewed || m.Population.Death != ""; c.Renewed {
		if c.Death = c.number("population.death", orZero(m.Population.Death)); c.Death < 0 || c.Discrete && c.Death >= 1 {
			c.fail("population.death", "this is a rate, or in discrete time a probability below 1, and cannot be %s", spell(c.Death))
		}
		fault.Raise(c.CheckStart("[population]"))
	}
	if c.Paths != nil {
		return
	}
	c.transition()
	for _, u := range m.Equilibrium {
		if _, fixed := c.Set[u.Name]; fixed {
			continue
		}
		own := c.unknown(u)
		condition, err := c.Condition(u.Name)
		fault.Raise(err)
		own.Moves = c.Horizon > 0 && condition.OfLaw() || c.Until > 0 && (condition.OfLaw() || !condition.OfValue())
		c.Unknowns = append(c.Unknowns, own)
	}
}

func (c *compiler) transition() {
	t := c.Model.Transition
	if t.Until == "" && len(t.Paths) == 0 {
		return
	}
	c.exclude(c.Model.Objective(), "a [transition], which runs from one discounted stationary equilibrium to another",
		option{"horizon", c.Horizon > 0}, option{"average", c.Average})
	if c.Until = c.number("transition.until", t.Until); c.Discrete {
		c.Until = float64(c.count("transition.until", t.Until, 1, maxTransitionPeriods))
	} else if c.Until <= 0 {
		c.fail("transition.until", "this must be positive, not %s", spell(c.Until))
	}
	c.Shifts = map[string]*expr.Node{}
	for _, name := range slices.Sorted(maps.Keys(t.Paths)) {
		key := "transition.paths." + name
		if _, ok := c.Model.Parameters[name]; !ok || len(c.Parameters[name]) != 1 {
			c.fail(key, "%q must be one number under [parameters]%s", name, fault.Choices(name, slices.Sorted(maps.Keys(c.Model.Parameters))))
		}
		s := c.syntax(key, t.Paths[name])
		c.Shifts[name] = fit(s, c.resolveLater(s, timeRole, nil), 1).Nodes[0]
	}
}

// maxTransitionPeriods keeps the Jacobian of a path, which has a row and a column for each, within reach.
const maxTransitionPeriods = 2000

// CheckStart returns a fault unless the model says where each state starts. It names who needs to know.
func (p *Problem) CheckStart(who string) error {
	for _, name := range p.StateNames {
		for k := name.First; k < name.First+name.Size; k++ {
			if i := k - len(p.Regimes); i >= 0 && p.States[i].Start == nil || i < 0 && p.Regimes[k].Start == nil && p.Regimes[k].Generator() == nil {
				return p.Fault("states."+name.Name, "%s needs to know where the process begins; give %s a `start`", who, name.Name)
			}
		}
	}
	return nil
}

// Generator returns the constant rates or probabilities by which a regime changes, or nil.
func (r Regime) Generator() [][]float64 {
	if r.Rates != nil {
		return r.Rates
	}
	return r.Probabilities
}

// Paths are parameters and unknowns as functions of time, which are linear between the Times unless they are Smooth.
type Paths struct {
	Times  []float64
	Values map[string][]float64
	Smooth bool
}

// path returns the function of time that stands for a name, or nil.
func (c *compiler) path(name string) *expr.Node {
	if c.Paths == nil || c.Paths.Values[name] == nil {
		return c.shifts[name]
	}
	between := expr.Linear
	if c.Paths.Smooth {
		between = expr.Smooth
	}
	return c.Graph.NewTable("", [][]float64{c.Paths.Times}, slices.Clone(c.Paths.Values[name]), between).Call(c.Time)
}

// With returns the problem with some parameters or unknowns set to numbers. It shares the graph, and so the variables.
func (p *Problem) With(values map[string]float64) (*Problem, error) {
	set := map[string]string{}
	maps.Copy(set, p.Set)
	for name, x := range values {
		set[name] = strconv.FormatFloat(x, 'g', -1, 64)
	}
	return compile(&Problem{Graph: p.Graph, Model: p.Model, Set: set, Counting: p.Counting}, nil)
}

// Along returns the problem in which some names follow paths. That of a transition has its end for a horizon, no Terminal,
// and the Shifts for any parameters that the paths leave out.
func (p *Problem) Along(paths *Paths) (*Problem, error) {
	return compile(&Problem{Graph: p.Graph, Model: p.Model, Set: p.Set, Counting: p.Counting, Population: Population{Paths: paths, Until: p.Until}}, p.Shifts)
}

// Population is what a problem says of many agents.
type Population struct {
	Renewed  bool    // whoever ends or dies is replaced
	Death    float64 // the rate, or in discrete time the probability
	Unknowns []Unknown

	Until  float64               // the end of a transition; 0 if there is none
	Shifts map[string]*expr.Node // its paths
	Paths  *Paths                // if the problem came from Along
}

// Statistic reads an expression of statistics, or with mean one whose mean is wanted. Faults begin with label.
func (p *Problem) Statistic(label, text string, mean bool) (_ *statistic.Statistic, err error) {
	defer fault.Catch(&err)
	r, s := statistic.Reader{Resolver: p.laterResolver(nil)}, parse(expr.Source{Label: label, Text: text})
	if mean {
		return p.checked(r.ReadMean(s)), nil
	}
	return p.checked(r.Read(s)), nil
}

// Condition returns the left side less the right of an unknown's condition.
func (p *Problem) Condition(name string) (_ *statistic.Statistic, err error) {
	defer fault.Catch(&err)
	all, r := p.Model.Equilibrium, statistic.Reader{Resolver: p.laterResolver(nil)}
	u := all[slices.IndexFunc(all, func(u model.Unknown) bool { return u.Name == name })]
	return p.checked(r.ReadEquation((&compiler{Problem: p}).syntax("equilibrium."+name+".condition", u.Condition))), nil
}

// checked refuses a statistic that has a state or an action outside its terms.
func (p *Problem) checked(s *statistic.Statistic) *statistic.Statistic {
	s.Forbid(slices.DeleteFunc(slices.Concat(p.Vars(), p.ActionVars()), func(x *expr.Node) bool { return x == p.Time })...)
	p.forbid(s.Syntax, expr.ScalarValue(s.Expr), timeRole)
	for _, t := range s.Terms {
		if t.Of != nil {
			p.forbid(t.Syntax, expr.ScalarValue(t.Of), ofAction)
		} else if _, err := p.Point(t.At); err != nil {
			fault.Raise(t.Syntax.Fault("%s: %v", t.Syntax, err))
		}
	}
	return s
}

// Parameter returns the value of one that is a single number, or of an unknown that has been set.
func (p *Problem) Parameter(name string) (float64, bool) {
	if values := p.Parameters[name]; len(values) == 1 {
		return values[0], true
	}
	return 0, false
}
