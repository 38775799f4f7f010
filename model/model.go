// Package model describes a stochastic control problem as its author states it: in a TOML file, or with struct literals.
// The fields mirror the keys of the file. Reading checks the layout; the meaning is checked when the model is compiled.
package model

import (
	"math"
	"strconv"
	"strings"
)

// An Expr is an expression, such as "0.5", "-cap", "u*dt + sigma*dW", the vector "[1, 2]" or the matrix "[[1, 2], [3, 4]]".
// The empty one is absent.
type Expr string

// Number spells x exactly.
func Number(x float64) Expr {
	switch {
	case math.IsInf(x, 1):
		return "∞" // unlike inf, no name can hide it
	case math.IsInf(x, -1):
		return "-∞"
	}
	return Expr(strconv.FormatFloat(x, 'g', -1, 64))
}

// Numbers spells each of xs.
func Numbers(xs ...float64) []Expr {
	list := make([]Expr, len(xs))
	for i, x := range xs {
		list[i] = Number(x)
	}
	return list
}

// Vector spells the vector of xs.
func Vector(xs ...float64) Expr {
	return Expr("[" + strings.Join(spellEach(xs, Number), ", ") + "]")
}

// Matrix spells the matrix with those rows.
func Matrix(rows ...[]float64) Expr {
	return Expr("[" + strings.Join(spellEach(rows, func(row []float64) Expr { return Vector(row...) }), ", ") + "]")
}

func spellEach[T any](items []T, spell func(T) Expr) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(spell(item))
	}
	return words
}

// A Pair is the two ends of a range, or a mean and a standard deviation. The zero Pair is absent.
type Pair [2]Expr

// A Model is a controlled process with a cost or a reward. With no States it is a static problem.
type Model struct {
	Title      string
	Parameters map[string]Expr
	Tables     []Table
	States     []State // in the order of the coordinates
	Actions    []Action
	Let        map[string]Expr // named expressions
	Dynamics   map[string]Expr // the Itô equation of the state x, under "dx"
	Inside     Expr            // a condition that cuts the domain out of the box of the ranges
	Wall       Expr            // a condition that holds where the state cannot go
	Opponent   Opponent

	Shocks   []Shock
	Jumps    []Jump
	Impulses []Impulse
	Events   []Event         // those of one date happen in this order
	Next     map[string]Expr // in place of Dynamics, makes time discrete: each state's value in the next period

	Maximize bool // the amounts below are rewards, not costs
	Running  Expr // paid per unit of time
	Exit     Expr // paid on leaving the domain
	Discount Expr // a rate
	Factor   Expr // in place of Discount, in discrete time
	Average  bool // the objective is the long-run average of the amounts
	Horizon  Expr // the final time
	Terminal Expr // paid at the final time
	Stop     Expr // paid on choosing to stop

	Population  Population
	Equilibrium []Unknown
	Transition  Transition

	source *source // nil unless the model was parsed
}

// An Opponent is a second player, who wants the opposite and sees the controller's action. The zero Opponent is absent.
type Opponent struct {
	Actions []Action
	Stop    Expr // paid when the opponent chooses to stop, even if the controller stops too
}

// A State is a coordinate with a Range, or one of some Values. With Rates, Probabilities or AR1 that is a regime, which
// changes by itself, and otherwise a mode, which changes only by moves.
type State struct {
	Name     string
	Size     Expr // makes the state a vector
	Range    Pair
	Integer  bool       // it takes only the whole numbers in Range
	Boundary []Boundary // none for exits, one for both ends, or one for each
	Start    Start
	Points   Expr   // grid points, ends included
	Spacing  string // "uniform", the default, or "log"
	Cluster  Expr   // a value that needs more points near it

	Values []Expr
	Rates  [][]Expr // Rates[i][j] is the rate of jumps from value i to value j; a single entry may name the whole matrix

	Probabilities [][]Expr // in discrete time, row i is the law of the value after value i
	AR1           Pair     // in discrete time, the persistence and the shock's standard deviation of a chain with Points values
}

// Start says where the process begins. At most one field is set.
type Start struct {
	At     Expr
	Range  Pair
	Normal Pair
}

// A Boundary is what happens at an end of a range.
type Boundary struct {
	Kind   BoundaryKind
	Amount Expr // an Exit's own payment, or a Reflect's slope toward increasing x
}

// A BoundaryKind names a kind of Boundary.
type BoundaryKind string

// The kinds of boundary.
const (
	Exit      BoundaryKind = "exit"
	Reflect   BoundaryKind = "reflect"
	Constrain BoundaryKind = "constrain"
	Periodic  BoundaryKind = "periodic"
)

// An Action is one factor of the action set. Exactly one of Values, Range, Normal and Ball is set.
type Action struct {
	Name    string
	Size    Expr // makes the action a vector
	Values  []Expr
	Weights []Expr // of the reference measure on a finite set; uniform if absent
	Range   Pair
	Integer bool // only the whole numbers in Range
	Points  Expr // makes Range a finite, evenly spaced set
	Normal  Pair // the real line, with a Gaussian reference measure
	Ball    Expr // the radius of a Euclidean ball
}

// Objective returns the name of the table that holds the costs or rewards: "minimize" or "maximize".
func (m *Model) Objective() string {
	if m.Maximize {
		return "maximize"
	}
	return "minimize"
}

// A field ties a key of the file to the place that holds its value. Reading and writing both go by these tables.
type field struct {
	key    string
	target any
}

func (m *Model) fields() []field {
	return []field{
		{"title", &m.Title}, {"parameters", &m.Parameters}, {"tables", listOf(&m.Tables, "{ at = [0, 1], values = [2, 3] }")},
		{"states", listOf(&m.States, "{ range = [0, 1] }")}, {"actions", actionsOf(&m.Actions)},
		{"opponent", m.Opponent.fields()}, {"shocks", listOf(&m.Shocks, "{ normal = [0, 1] }")}, {"let", &m.Let},
		{"jumps", listOf(&m.Jumps, "{ rate = 1 }")}, {"dynamics", &m.Dynamics}, {"next", &m.Next}, {"domain", m.domainFields()},
		{"impulses", listOf(&m.Impulses, "{ to = { x = 0 }, amount = 1 }")}, {"events", listOf(&m.Events, "{ at = [1], stop = 0 }")},
		{"minimize", m.objectiveFields()}, {"maximize", m.objectiveFields()}, {"population", m.Population.fields()},
		{"equilibrium", listOf(&m.Equilibrium, `{ range = [0, 1], condition = "mean(a) == 0" }`)}, {"transition", m.Transition.fields()},
	}
}

func (m *Model) domainFields() []field { return []field{{"inside", &m.Inside}, {"wall", &m.Wall}} }

func (o *Opponent) fields() []field {
	return []field{{"actions", actionsOf(&o.Actions)}, {"stop", &o.Stop}}
}

func (m *Model) objectiveFields() []field {
	return []field{
		{"running", &m.Running}, {"exit", &m.Exit}, {"discount", &m.Discount}, {"factor", &m.Factor}, {"average", &m.Average},
		{"horizon", &m.Horizon}, {"terminal", &m.Terminal}, {"stop", &m.Stop},
	}
}

func (s *State) fields() []field {
	return []field{
		{"size", &s.Size}, {"range", &s.Range}, {"integer", &s.Integer}, {"boundary", &s.Boundary}, {"start", &s.Start},
		{"points", &s.Points}, {"spacing", &s.Spacing}, {"cluster", &s.Cluster}, {"values", &s.Values}, {"rates", &s.Rates},
		{"probabilities", &s.Probabilities}, {"ar1", &s.AR1},
	}
}

func (a *Action) fields() []field {
	return []field{
		{"size", &a.Size}, {"values", &a.Values}, {"weights", &a.Weights}, {"range", &a.Range}, {"integer", &a.Integer},
		{"points", &a.Points}, {"normal", &a.Normal}, {"ball", &a.Ball},
	}
}

func (s *State) name() *string  { return &s.Name }
func (a *Action) name() *string { return &a.Name }

// An entry is a named table of fields, such as a state.
type entry interface {
	name() *string
	fields() []field
}

// A list is a table of entries of one type, in the order of the file.
type list struct {
	example string // of an entry, for messages
	entries func() []entry
	add     func() entry
}

func listOf[T any, P interface {
	*T
	entry
}](items *[]T, example string) list {
	return list{example, func() (all []entry) {
		for i := range *items {
			all = append(all, P(&(*items)[i]))
		}
		return all
	}, func() entry {
		*items = append(*items, *new(T))
		return P(&(*items)[len(*items)-1])
	}}
}

func actionsOf(actions *[]Action) list {
	return listOf(actions, "{ range = [0, 1] } or { values = [0, 1] }")
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}
